"""`rsa-jax predict`."""

from collections import defaultdict
from typing import TYPE_CHECKING, Any

import typer

from rsa_jax.cli import options
from rsa_jax.support import commands, console

if TYPE_CHECKING:
    import xarray as xr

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
    model, values = options.model_and_values(context.params, encoding)
    result = model.predict(values, outputs=options.names(outputs))
    if as_json:
        print(console.to_json(options.by_name(result)))
    else:
        show(result)


def show(result: "xr.Dataset") -> None:
    """One table for each set of dimensions, with a column for each utterance."""
    together = defaultdict(list)
    for name, variable in result.data_vars.items():
        is_wide = variable.sizes.get("utterance", 0) > _SIDE_BY_SIDE
        together[variable.dims, is_wide and name].append(name)
    for (dims, _), names in together.items():
        rest = [dim for dim in dims if dim != "utterance"]
        labels = result[names[0]].reset_coords(drop=True).isel(utterance=0, drop=True, missing_dims="ignore")
        columns = {dim: labels[dim].broadcast_like(labels) for dim in rest}
        for name in names:
            if "utterance" in dims:
                columns |= {f"{name} | {u}": result[name].sel(utterance=u) for u in result["utterance"].values}
            else:
                columns[name] = result[name]
        rows = zip(*(column.values.ravel().tolist() for column in columns.values()), strict=True)
        console.show_table(", ".join(map(str, names)), list(columns), rows)
