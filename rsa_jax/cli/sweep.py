"""`rsa-jax sweep`."""

import functools
import math
from pathlib import Path
from typing import Annotated, Any

import typer

import rsa_jax as rsa
from rsa_jax.cli import options, predict
from rsa_jax.errors import TooLargeError
from rsa_jax.support import commands, console

_MOST_IN_A_TABLE = 500
_MOST_IN_JSON = 10**7


@options.with_model_and_values
def sweep(
    context: typer.Context,
    outputs: options.Outputs = None,
    dtype: Annotated[str, typer.Option(help="float32 or float64.", metavar="TYPE")] = "float32",
    out: Annotated[Path | None, typer.Option(help="Where to save it: .nc, .csv or .zarr.", metavar="FILE")] = None,
    overwrite: commands.Overwrite = False,
    scheduler: Annotated[str | None, typer.Option(help="Run on this Dask cluster.", metavar="ADDRESS")] = None,
    encoding: commands.Encoding = None,
    as_json: commands.Json = False,
    **_: Any,
) -> None:
    """Run the model at every combination of the values given.

    Each X is a number, a list like 2,5 or a range like 0.01:1:100 (start:stop:count). Repeat --sig-weights or
    --prior-weights to sweep those, or part rows with ";". A .zarr store is written a chunk at a time, so it may be
    larger than memory. The same command finishes one that was interrupted; none is ever overwritten.

    \b
    Example: rsa-jax sweep --potential 0.01:1:100 --cost 0,1 --out sweep.nc
    """
    from rsa_jax.sweeps import cluster, saving
    from rsa_jax.sweeps.description import Description

    model, values = options.model_and_values(context.params, encoding)
    chosen, is_store = model.check_outputs(options.names(outputs)), bool(out and out.suffix.lower() == ".zarr")
    run = functools.partial(rsa.sweep, model, values, outputs=chosen, dtype=dtype)
    if out and not is_store:
        saving.check_format(out, [model.outputs[name] for name in chosen], overwrite)
    with cluster.connected(scheduler):
        if is_store:
            result = run(store=out)
        else:
            with console.progress("Sweeping") as progress:
                result = run(progress=progress)
    if out and not is_store:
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
        print(console.to_json(predict.by_name(Description.of(result))))
    elif not out and numbers <= _MOST_IN_A_TABLE:
        predict.show(Description.of(result))
    else:
        shape = " × ".join(f"{size:,} {dim}" for dim, size in swept.items()) or "nothing swept"
        title = f"{count:,} configurations ({shape})"
        # Finding the extremes of a store would read it all again.
        if is_store:
            console.say(title)
        else:
            ranges = [(name, float(result[name].min()), float(result[name].max())) for name in chosen]
            console.show_table(title, ["output", "lowest", "highest"], ranges)
        console.say(f"Saved to {out}." if out else "Nothing was saved. Add --out FILE to keep the values.")
