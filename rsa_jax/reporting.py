"""One self-contained HTML page about a fit, with its held-out results first."""

import base64
import io
import math
from collections.abc import Callable, Sequence
from importlib import resources
from typing import Any, Literal

import jinja2
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rsa_jax import plots
from rsa_jax.inference.comparison import Comparison, compare
from rsa_jax.inference.posterior import Posterior
from rsa_jax.inference.replicates import Bootstrap
from rsa_jax.inference.result import Fit
from rsa_jax.support import console, files
from rsa_jax.support.errors import listing

_MOST_PANELS = 36
_MOST_ROWS = 2_000
_DOTS_AN_INCH = 130


def _picture(draw: Callable[[Any, Axes], Any], panels: Sequence[Any], across: int, size: tuple[float, float]) -> str:
    """A grid of panels as a data address. They are too small for legends, so the page has captions."""
    panels = panels[:_MOST_PANELS]
    across = min(across, len(panels))
    down = math.ceil(len(panels) / across)
    figure = Figure((across * size[0], down * size[1]), layout="constrained")
    for at, panel in enumerate(panels):
        draw(panel, ax := figure.add_subplot(down, across, at + 1))
        ax.title.set_fontsize(10)
        if legend := ax.get_legend():
            legend.remove()
    figure.savefig(buffer := io.BytesIO(), format="png", dpi=_DOTS_AN_INCH)
    return f"data:image/png;base64,{base64.b64encode(buffer.getvalue()).decode()}"


def _shown(table: pd.DataFrame) -> dict[str, Any]:
    numeric = [pd.api.types.is_numeric_dtype(kind) and not pd.api.types.is_bool_dtype(kind) for kind in table.dtypes]
    rows = [
        list(zip(map(console.cell_text, row), numeric, strict=True))
        for row in table.head(_MOST_ROWS).itertuples(index=False)
    ]
    header = [(str(name).replace("_", " "), is_number) for name, is_number in zip(table, numeric, strict=True)]
    return {"header": header, "rows": rows, "left_out": len(table) - len(rows)}


def _scatters(fit: Fit, comparison: Comparison | None, posterior: Posterior | None, name: str) -> str:
    panels = {"In sample": fit.predictions}
    if comparison and name in comparison.table["model"].tolist():
        rows = comparison.predictions[comparison.predictions["model"] == name]
        # Folds such as participants split an item, whose parts are pooled again for the picture.
        rates = ["observed", "predicted"]
        keys = [rows[key] for key in rows if key not in ("fold", "endorsed", "chosen", "trials", "log_score", *rates)]
        sums = rows[rates].mul(rows["trials"], axis=0).groupby(keys).sum()
        panels = {"Held out": sums.div(rows["trials"].groupby(keys).sum(), axis=0)} | panels
    if posterior:
        panels["Posterior predictive, with 95% ranges"] = posterior.predictions
    return _picture(lambda title, ax: plots.predicted(panels[title], ax).set_title(title), list(panels), 3, (3.4, 3.5))


def report(
    path: files.Destination,
    fit: Fit,
    *,
    comparison: Comparison | Literal[False] | None = None,
    posterior: Posterior | None = None,
    bootstrap: Bootstrap | None = None,
    name: str = "model",
    overwrite: bool = False,
) -> None:
    """Write a report as one HTML file, which loads nothing else.

    Without a `comparison`, the fit is cross-validated by item; `comparison=False` skips that. `name` is the fit's name
    in the comparison.
    """
    files.check_file(path, overwrite, ".html")
    if comparison is None and fit.analysis.data is not None:
        comparison = compare({name: fit})
    compared = comparison or None
    failures = ["The fit did not converge."] * (not fit.converged)
    if compared and not compared.converged:
        failures.append(f"Some folds did not converge for {listing(compared.table.query('not converged')['model'])}.")
    failures += [f"The chains did not mix. {problem}" for problem in (posterior.problems if posterior else ())]
    failures += ["Some bootstrap refits did not converge."] * bool(bootstrap and not bootstrap.converged)
    flags = {"On a bound": fit.on_bound, "Not pinned down by these data": fit.not_pinned}
    own = fit.table(rated=False)
    in_sample = {"predicted": fit.in_sample} | {"conditioned": fit.in_sample.get("conditioned")}
    scores = pd.DataFrame([{"rates": kind, **row} for kind, row in in_sample.items() if row])
    properties = fit.curves["property"].unique().tolist() if "rated" in fit.curves else []
    sampled = []
    if posterior:
        sampled = posterior.summary["name"][posterior.summary["name"].isin(own["name"])].tolist()
    page = {
        "fit": fit,
        "name": name,
        "failures": failures,
        "cautions": [f"{flag}: {listing(names)}." for flag, names in flags.items() if names],
        "comparison": compared,
        "posterior": posterior,
        "bootstrap": bootstrap,
        "own": own,
        "rated": fit.table()[~fit.table()["name"].isin(own["name"])],
        "sampled": sampled,
        "in_sample": scores[["rates", "log_score", "explained", "mse", "r2"]],
        "properties": len(properties),
        "most_panels": _MOST_PANELS,
        "settings": {key: console.to_json(value) for key, value in _brief(fit.settings).items() if value or value == 0},
        "scatters": _scatters(fit, compared, posterior, name),
    }
    if compared:
        page["differences"] = _picture(plots.comparison, [compared], 1, (7.5, 1 + 0.3 * len(compared.table)))
    if properties:
        page["priors"] = _picture(lambda one, ax: plots.rated_prior(fit, one, ax), properties, 4, (2.6, 2.0))
    if posterior and sampled:
        page["marginals"] = _picture(lambda one, ax: plots.marginal(posterior, one, ax), sampled, 3, (3.4, 2.2))
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters["shown"] = _shown
    template = environment.from_string(resources.files("rsa_jax").joinpath("report.html.jinja").read_text("utf-8"))
    with files.one_file(path, overwrite, ".html") as staged:
        staged.write_text(template.render(page), "utf-8")


def _brief(value: Any) -> Any:
    """Settings without the digits that only rounding put there."""
    if isinstance(value, dict):
        return {key: _brief(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_brief, value))
    return float(f"{value:.12g}") if isinstance(value, float | np.floating) else value
