"""The `rsa-jax` command. Its modules import JAX only once a command runs, so that help is instant."""

from rsa_jax.cli import demo, fit, predict, sweep
from rsa_jax.support import commands, console

app = commands.application(
    "Cushman & Hii's Rational Speech Act model of generics: exact predictions, sweeps and fits.",
    predict.predict,
    sweep.sweep,
    fit.fit,
    demo.demo,
)


def main() -> None:
    console.run(lambda: app(prog_name="rsa-jax"))
