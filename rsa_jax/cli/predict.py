"""`rsa-jax predict`."""

from collections import defaultdict
from typing import TYPE_CHECKING

import typer

from rsa_jax.cli import options
from rsa_jax.support import commands, console

if TYPE_CHECKING:
    import xarray as xr


def predict(
    context: typer.Context,
    potential: options.Potential = None,
    mean_when_present: options.Mean = None,
    concentration: options.Concentration = None,
    prior_weights: options.PriorWeights = None,
    sig_weights: options.SigWeights = None,
    alpha1: options.Alpha1 = None,
    alpha2: options.Alpha2 = None,
    cost: options.Cost = None,
    bins: options.Bins = None,
    thresholds: options.Thresholds = None,
    comparison: options.Comparison = ">=",
    sigs: options.Sigs = None,
    outputs: options.Outputs = None,
    as_json: commands.Json = False,
) -> None:
    """Show the model's predictions at one setting.

    \b
    Example: rsa-jax predict --potential .9 --sig-weights 10,1,1
    """
    model = options.model(bins, thresholds, comparison, sigs)
    result = model.predict(options.parameter_values(model, context.params), outputs=options.names(outputs))
    if as_json:
        print(console.to_json(options.by_name(result)))
    else:
        show(result)


def show(result: "xr.Dataset") -> None:
    """One table for each set of dimensions, with a column for each utterance."""
    together = defaultdict(list)
    for name, variable in result.data_vars.items():
        together[variable.dims].append(name)
    for dims, names in together.items():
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
