"""The `rsa-jax` command. Its modules import JAX only once a command runs, so that help is instant."""

from rsa_jax.cli import compare, demo, fit, predict, recover, sweep
from rsa_jax.support import commands, console

app = commands.application(
    "Rational Speech Act models, of generics or from your own tables: exact predictions, sweeps, fits and comparisons.",
    predict.predict,
    sweep.sweep,
    fit.fit,
    fit.apply,
    compare.compare,
    recover.simulate,
    recover.recover,
    compare.reproduce,
    demo.demo,
)


def main() -> None:
    console.run(lambda: app(prog_name="rsa-jax"))
