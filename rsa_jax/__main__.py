from rsa_jax.support import process


def script() -> None:
    process.run("rsa_jax.cli")


if __name__ == "__main__":
    script()
