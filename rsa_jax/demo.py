"""The parts of `rsa-jax demo`: Cushman & Hii's two claims, a large sweep, and a fit to real data."""

import time
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

import rsa_jax as rsa
from rsa_jax import datasets, plots

FEMALE = {"potential": 0.9, "mean_when_present": 0.5, "concentration": 5}
MALARIA = {"potential": 0.01, "mean_when_present": 0.01, "concentration": 5}
WEIGHTINGS = [[1, 1, 1], [10, 1, 1], [1, 10, 1], [1, 1, 10]]


class Exhibit(NamedTuple):
    title: str
    table: pd.DataFrame
    reading: str
    figure: Figure
    details: dict[str, Any]


def _figure(title: str, rows: int = 1, columns: int = 2, **layout: Any) -> tuple[Figure, Any]:
    figure = Figure(figsize=(2 + 4.2 * columns, 1 + 3.3 * rows), layout="constrained")
    figure.suptitle(title, fontweight="bold")
    return figure, figure.subplots(rows, columns, **layout)


def _paper_sweep() -> xr.Dataset:
    labels = {"property": ["female", "malaria"]}
    priors = {name: xr.DataArray([FEMALE[name], MALARIA[name]], labels) for name in FEMALE}
    outputs = ["prior", "endorsement", "l1_sig"]
    return rsa.sweep(rsa.Generics(), priors, sig_weights=WEIGHTINGS, outputs=outputs, dtype="float64")


def sig_weights_move_endorsement() -> Exhibit:
    title = "Sig weights move endorsement while the prior stays fixed"
    result = _paper_sweep()
    figure, axes = _figure(title)
    for ax, name in zip(axes, ["female", "malaria"], strict=True):
        plots.endorsement(result.sel(property=name), ax).set_title(f"The “{name}” prior")
    figure.supxlabel("Weights are for matters-if-any : majority : matters-that-most.", fontsize="small")
    female = result["endorsement"].sel(property="female")
    table = pd.DataFrame({"sig weights": [":".join(map(str, row)) for row in WEIGHTINGS]})
    table = table.assign(**{f"at prevalence {x}": female.sel(prevalence=x).values for x in (0.11, 0.31, 0.61)})
    reading = (
        "Endorsement under the female prior. Favouring matters-if-any (10:1:1) raises it at low prevalences, "
        "and lowers it a little at 0.61."
    )
    return Exhibit(title, table, reading, figure, {})


def sig_from_one_utterance() -> Exhibit:
    title = "L1 infers the sig from one generic"
    result = _paper_sweep().isel(weighting=0)
    figure, (left, right) = _figure(title)
    plots.prior(result, left).set_title("Prevalence priors")
    plots.sig_posterior(result, right).set_title("Belief about the sig, from equal weights")
    table = result["l1_sig"].sel(utterance="generic").to_series().unstack(sort=False).reset_index()
    reading = "A generic about a rare property points to matters-if-any much more than one about a common property."
    return Exhibit(title, table, reading, figure, {})


def sig_from_endorsement_rates() -> Exhibit:
    title = "The sig can be inferred from endorsement rates (simulated data)"
    model, trials = rsa.Generics(), 5_000
    rates = _paper_sweep()["endorsement"].sel(property="female").isel(weighting=[1, 3]).values.ravel()
    truth = dict(zip(["poisonous barbs", "prehensile toes"], np.array(WEIGHTINGS)[[1, 3]] / 12, strict=True))
    counts = pd.DataFrame([(name, x) for name in truth for x in model.bins], columns=["property", "prevalence"])
    counts = counts.assign(trials=trials, endorsed=np.random.default_rng(0).binomial(trials, rates))
    result = rsa.fit(model, counts, by={"sig_weights": "property"}, fixed=FEMALE | {"alpha1": 1, "alpha2": 1})

    figure, (left, right) = _figure(title)
    plots.fit(result, left).set_title("Two properties with the same, known prior")
    plots.fitted(result, "sig_weights", right).set_title("Recovered from 10 : 1 : 1 and 1 : 1 : 10")
    right.set(ylim=(0, 1.2), yticks=np.linspace(0, 1, 6))
    rows = [
        (name, sig, float(true), found)
        for name, weights in result.parameters["sig_weights"].items()
        for (sig, found), true in zip(weights.items(), truth[name], strict=True)
    ]
    table = pd.DataFrame(rows, columns=["property", "sig", "simulated from", "fitted"])
    reading = f"This takes {trials:,} simulated trials at each bin, with the prior and both alphas known."
    return Exhibit(title, table, reading, figure, {})


def million_point_sweep() -> Exhibit:
    grid: dict[str, Any] = {"mean_when_present": np.linspace(0, 1, 1000), "potential": np.linspace(0.001, 1, 1000)}
    seconds = []
    for _ in range(2):
        began = time.perf_counter()
        endorsement = rsa.sweep(rsa.Generics(), grid)["endorsement"]
        seconds.append(time.perf_counter() - began)
    count = endorsement.size // endorsement.sizes["prevalence"]
    title = f"Endorsement at prevalence 0.31 under {count:,} priors"
    figure, ax = _figure(title, columns=1)
    plots.heat_map(endorsement.sel(prevalence=0.31), ax, vmin=0, vmax=1)
    ax.set(xlabel="potential (share of kinds that can have the property)", ylabel="mean prevalence when present")
    table = pd.DataFrame({"configurations": [count], "first call (s)": seconds[0], "once compiled (s)": seconds[1]})
    reading = "The rarer a property is expected to be, the more readily the same prevalence earns a generic."
    return Exhibit(title, table, reading, figure, {})


def fit_to_real_data() -> Exhibit:
    title = "Real endorsements in three contexts: sigs against a cost"
    model, counts = rsa.Generics(), datasets.context_counts()
    fits = {
        "shared sig weights": rsa.fit(model, counts),
        "sig weights by context": rsa.fit(model, counts, by={"sig_weights": "context"}),
        "cost by context": rsa.fit(model, counts, by={"cost": "context"}, fixed={"sig_weights": [1, 0, 1]}),
    }
    figure, axes = _figure(title, rows=2, height_ratios=[3, 2])
    for (top, bottom), name in zip(axes.T, ["sig weights by context", "cost by context"], strict=True):
        result = fits[name]
        heading = f"{name.capitalize()}\nlog-likelihood {result.log_likelihood:.2f}, {result.free_values} free values"
        plots.fit(result, top).set_title(heading)
        plots.fitted(result, next(iter(result.by)), bottom).legend([], []).remove()
    caution = (
        "The data leave the prior and the sig weights loose. Intervals treat trials as independent, which they are not."
    )
    figure.supxlabel(f"{caution}\n{datasets.CONTEXT_CREDIT}", fontsize="small")
    rows = [(name, fit.free_values, f"{fit.log_likelihood:.2f}", fit.converged) for name, fit in fits.items()]
    table = pd.DataFrame(rows, columns=["model", "free values", "log-likelihood", "converged"])
    reading = (
        "The bare context is endorsed less, and sigs are one way to express that. A cost, with uniform thresholds, "
        "does as well with fewer values. Danger and distinct cannot be told apart, and the prior is hardly "
        f"constrained.\n{datasets.CONTEXT_CREDIT}"
    )
    return Exhibit(title, table, reading, figure, {"fits": {name: fit.to_dict() for name, fit in fits.items()}})


EXHIBITS = (
    sig_weights_move_endorsement,
    sig_from_one_utterance,
    sig_from_endorsement_rates,
    million_point_sweep,
    fit_to_real_data,
)
