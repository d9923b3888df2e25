from rsa_jax.support import process


def script() -> None:
    process.run("sbert_flax.cli")


if __name__ == "__main__":
    script()
