"""What the two command lines share."""

import inspect
from collections.abc import Callable, Iterable
from typing import Annotated, Any

import typer

from rsa_jax.support.errors import InputError

Command = Callable[..., None]
Json = Annotated[bool, typer.Option("--json", help="Print JSON alone on standard output, in place of tables.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace the output if it exists.")]
Encoding = Annotated[str | None, typer.Option(help="The file's text encoding, if the guess is wrong.")]


def application(description: str, *commands: Command) -> typer.Typer:
    app = typer.Typer(
        help=description,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for command in commands:
        app.command()(command)
    return app


def with_options(options: Iterable[inspect.Parameter]) -> Callable[[Command], Command]:
    """Give a command these options in place of its last parameter, which is `**` and receives them."""
    added = [option.replace(kind=inspect.Parameter.KEYWORD_ONLY) for option in options]

    def decorate(command: Any) -> Any:
        *own, rest = inspect.signature(command).parameters.values()
        command.__signature__ = inspect.Signature([*own, *added])
        command.__annotations__ |= {option.name: option.annotation for option in added}
        del command.__annotations__[rest.name]
        return command

    return decorate


def pairs(option: str, texts: list[str] | None, example: str) -> dict[str, str]:
    """Repeated `name=value` options."""
    found: dict[str, str] = {}
    for text in texts or []:
        name, _, value = (part.strip() for part in text.partition("="))
        if not (name and value):
            raise InputError(f"Cannot read {text!r} for {option}. Write it like {option} {example}.")
        if name in found:
            raise InputError(f"{option} names {name} twice. Give it once.")
        found[name] = value
    return found
