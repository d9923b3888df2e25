"""`rsa-jax sweep`."""

import math
from pathlib import Path
from typing import Annotated

import typer

import rsa_jax as rsa
from rsa_jax.cli import options, predict
from rsa_jax.errors import TooLargeError
from rsa_jax.support import commands, console

_MOST_IN_A_TABLE = 500
_MOST_IN_JSON = 10**7


def sweep(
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
    dtype: Annotated[str, typer.Option(help="float32 or float64.", metavar="TYPE")] = "float32",
    out: Annotated[Path | None, typer.Option(help="Where to save it: .nc, .csv or .zarr.", metavar="FILE")] = None,
    overwrite: commands.Overwrite = False,
    as_json: commands.Json = False,
) -> None:
    """Run the model at every combination of the values given.

    Each X is a number, a list like 2,5 or a range like 0.01:1:100 (start:stop:count). Repeat --sig-weights or
    --prior-weights to sweep those.

    \b
    Example: rsa-jax sweep --potential 0.01:1:100 --cost 0,1 --out sweep.nc
    """
    from rsa_jax.sweeps import saving

    model = options.model(bins, thresholds, comparison, sigs)
    chosen = model.check_outputs(options.names(outputs))
    if out:
        saving.check_format(out, [model.outputs[name] for name in chosen], overwrite)
    with console.progress("Sweeping") as progress:
        values = options.parameter_values(model, context.params)
        result = rsa.sweep(model, values, outputs=chosen, dtype=dtype, progress=progress)
    if out:
        with console.progress("Writing") as progress:
            saving.save(result, out, overwrite=overwrite, progress=progress)

    swept = {dim: size for dim, size in result.sizes.items() if dim not in model.axes}
    count, numbers = math.prod(swept.values()), sum(variable.size for variable in result.data_vars.values())
    if as_json and out:
        print(console.to_json({"out": str(out), "configurations": count, "sizes": result.sizes, "outputs": chosen}))
    elif as_json:
        if numbers > _MOST_IN_JSON:
            raise TooLargeError(
                f"{numbers:,} numbers are too many to print (the limit is {_MOST_IN_JSON:,}). Use --out."
            )
        print(console.to_json(options.by_name(result)))
    elif not out and numbers <= _MOST_IN_A_TABLE:
        predict.show(result)
    else:
        ranges = [(name, float(result[name].min()), float(result[name].max())) for name in chosen]
        shape = " × ".join(f"{size:,} {dim}" for dim, size in swept.items()) or "nothing swept"
        console.show_table(f"{count:,} configurations ({shape})", ["output", "lowest", "highest"], ranges)
        console.say(f"Saved to {out}." if out else "Nothing was saved. Add --out FILE to keep the values.")
