"""`rsa-jax predict`."""

import itertools
from collections import defaultdict
from typing import TYPE_CHECKING, Any

import typer

from rsa_jax.cli import options
from rsa_jax.support import commands, console

if TYPE_CHECKING:
    from rsa_jax.sweeps.description import Description

# With more utterances than this, each variable has its own table.
_SIDE_BY_SIDE = 2


@options.with_model_and_values
def predict(
    context: typer.Context,
    outputs: options.Outputs = None,
    encoding: commands.Encoding = None,
    as_json: commands.Json = False,
    **_: Any,
) -> None:
    """Show the generics model's predictions, or a game's, at one setting.

    \b
    Example: rsa-jax predict --potential .9 --sig-weights 10,1,1
             rsa-jax predict --meaning words.csv --alpha 3 --depth 2
    """
    from rsa_jax.sweeps.single import evaluate

    model, values = options.model_and_values(context.params, encoding)
    result = evaluate(model, values, options.names(outputs))
    if as_json:
        print(console.to_json(by_name(result)))
    else:
        show(result)


def by_name(result: "Description") -> dict[str, Any]:
    """A result's variables and coordinates as nested lists, with the `dims` of each variable."""
    values = {name: one.values.tolist() for name, one in (result.variables | result.coordinates).items()}
    return values | result.attributes | {"dims": {name: one.dims for name, one in result.variables.items()}}


def show(result: "Description") -> None:
    """One table for each set of dimensions, with a column for each utterance."""
    labels = {name: one.values.tolist() for name, one in result.coordinates.items()}
    together = defaultdict(list)
    for name, (dims, _) in result.variables.items():
        is_wide = "utterance" in dims and len(labels["utterance"]) > _SIDE_BY_SIDE
        together[dims, is_wide and name].append(name)
    for (dims, _), names in together.items():
        rest = [dim for dim in dims if dim != "utterance"]
        columns: dict[str, Any] = {}
        for name in names:
            values = result.variables[name].values
            if "utterance" in dims:
                said = enumerate(labels["utterance"])
                columns |= {f"{name} | {word}": values.take(at, dims.index("utterance")) for at, word in said}
            else:
                columns[name] = values
        places = itertools.product(*(labels[dim] for dim in rest))
        rows = zip(places, *(column.ravel().tolist() for column in columns.values()), strict=True)
        console.show_table(", ".join(names), [*rest, *columns], ((*place, *row) for place, *row in rows))
