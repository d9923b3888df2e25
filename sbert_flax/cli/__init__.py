"""The `sbert-flax` command. It imports JAX only once a command needs it, so that help is instant."""

from rsa_jax.support import commands, console
from sbert_flax.cli import models, training, worlds

app = commands.application(
    "Subjective BERT (Mandokoro et al. 2022): a transformer that learns yo and ne from words and senses.",
    worlds.world,
    training.train,
    models.predict,
    training.reproduce,
    models.attention,
    training.controls,
    training.frequency,
    models.export,
)


def main() -> None:
    console.run(lambda: app(prog_name="sbert-flax"))
