"""The `rsa-jax` command. Its modules import JAX only once a command runs, so that help is instant."""

import typer

from rsa_jax.cli import demo, fit, predict, sweep
from rsa_jax.support import console

app = typer.Typer(
    help="Cushman & Hii's Rational Speech Act model of generics: exact predictions, sweeps and fits.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (predict.predict, sweep.sweep, fit.fit, demo.demo):
    app.command()(command)


def main() -> None:
    console.run(lambda: app(prog_name="rsa-jax"))
