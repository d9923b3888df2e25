"""Tessler and Goodman's (2019) three studies: their data, with the authors' exclusions, and presets of `Analysis`.

The data carry no licence, so they are read from a folder that the user names, or fetched from the authors' repository.
"""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import platformdirs

from rsa_jax.errors import DataError
from rsa_jax.inference.analysis import Analysis
from rsa_jax.inference.likelihood import Likelihood
from rsa_jax.models.generics import Generics
from rsa_jax.parameters import check_choice
from rsa_jax.ratings import Ratings
from rsa_jax.support.files import Destination
from rsa_jax.support.tables import read_table

URL = "https://raw.githubusercontent.com/mhtess/genlang-paper/80cdffb2bbc6a19dac63cfc6fe43ddd912992156/data/"
CHECKSUMS = {
    "causals/3a-priors/causals-8-prior-catch_trials.csv": (
        "2cbe0f9744d063338e0ced361173df817b97fc68863f7ffd5ae18b91294c014c"
    ),
    "causals/3a-priors/causals-8-prior-trials.csv": (
        "23fe87fa7f2a1d5ef3ff33b03e1405d6adb0e5f3f4e9857c9f91ff67896e88bf"
    ),
    "causals/3b-endorsement/causals-8-20-catch_trials.csv": (
        "00199f02a4724e003e81dfc983174b97aa9e9e99ebdecd9c6d2ae55dc2455daf"
    ),
    "causals/3b-endorsement/causals-8-20-trials.csv": (
        "cd89a627f381d8f980768b65672507d63d45ee661b291229a5911f8a2a7a6f07"
    ),
    "causals/3b-endorsement/causals-8-70-catch_trials.csv": (
        "43266c3bc704c4ec2096518bb2755ba67c3e8780d5e64266b79b1e8113417a55"
    ),
    "causals/3b-endorsement/causals-8-70-trials.csv": (
        "c3f190ed4ddda4fcca101009fe3249ce7f608edc052c43c76d85760a56368cb9"
    ),
    "generics/1a-endorsement/truth-judgments-n100.csv": (
        "00470417e4355a50cd8f68e3bf4ba3e41f0803852ec27917f91ca90298e0e8eb"
    ),
    "generics/1a-endorsement/truth-judgments_catch-trials.csv": (
        "6964d7fc4baa0be1d8241b8180f3b99ef49c9d5fd65d6b6031d79a7ca190d27f"
    ),
    "generics/1b-priors/generics-prior-trials-n57.csv": (
        "c43561283a6ae728299ae43780db9041c82c2ea29ca1be04e2f967baa73e56ce"
    ),
    "habituals/2a-priors/habituals-priors-catch_trials.csv": (
        "0bf7d50a48a15d4fac3ed3cdab8eaafd04b566ba214efeb174afb4faddc47445"
    ),
    "habituals/2a-priors/habituals-priors.csv": ("8bbd36a9ac7e6ba67caa5db79b847cb2c9bc5391f7fa8993a1ab8ad14f4b3c89"),
    "habituals/2b-endorsement/habituals-endorsement-catch_trials.csv": (
        "11e2d54bab826fbb0a0ca2f7e17eda1cd291ebd4445c7b3260b05e7156ea9c22"
    ),
    "habituals/2b-endorsement/habituals-endorsement.csv": (
        "b143ef4cc9972084e99dae6d8d8c0873d8f1fa87551f83c6edc60f7b78c44589"
    ),
}
_KEYS = {"agree-key": 1, "disagree-key": 0}
_A_YEAR = {
    "week": 52,
    "2 weeks": 26,
    "month": 12,
    "2 months": 6,
    "6 months": 2,
    "year": 1,
    "2 years": 0.5,
    "5 years": 0.2,
}
_LOG_RATES, _LOG_RATE_BINS, _LOG_RATE_OF_NEVER = (-5.5, 9.5), 30, -5.0
# The authors count these raters of causes as having passed the numeric check.
_EXCUSED = (24, 48, 62, 94, 106, 110, 111, 112, 113, 116, 125, 132, 145, 155, 158)


@dataclasses.dataclass(frozen=True)
class Variant:
    """The choices that make one model of a study. The defaults are the paper's."""

    speaker: str = "s1"
    sigs: str | None = "uniform"
    form: str | None = None
    referent: str | None = None
    joint: bool = True
    lapse: bool = False
    overdispersion: bool = False


_HISTOGRAMS = Variant("s2", form="histogram", referent="averaged", joint=False, overdispersion=True)
VARIANTS = {
    "paper": Variant(),
    "paper_two_stage": Variant(joint=False),
    "paper_lapse": Variant(lapse=True),
    "s2_uniform_lapse": Variant("s2", lapse=True),
    "s2_sigs_shared_lapse": Variant("s2", sigs=None, lapse=True),
    "s2_point": dataclasses.replace(_HISTOGRAMS, referent="point", lapse=True),
    "s2_averaged_histogram": _HISTOGRAMS,
    "fixed_threshold_lapse": Variant(sigs="fixed", lapse=True),
}


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Study:
    """`trials` and `ratings` as tables for `fit`, what the study's `folds` hold out, and what was `published`."""

    name: str
    trials: pd.DataFrame
    ratings: pd.DataFrame
    folds: str
    published: dict[str, Any]
    edges: Any = "ratings"
    rating_options: dict[str, Any] = dataclasses.field(default_factory=dict)
    checksums: dict[str, str] = dataclasses.field(default_factory=dict)

    @property
    def variants(self) -> list[str]:
        """Those of `VARIANTS` that this study's ratings allow."""
        return [name for name, variant in VARIANTS.items() if "kind" in self.ratings or variant.referent is None]

    def analysis(self, variant: str | Variant = "paper", **options: Any) -> Analysis:
        """One of `VARIANTS` on this study. `options` go to `Analysis`."""
        chosen = variant if isinstance(variant, Variant) else VARIANTS[check_choice("variant", variant, self.variants)]
        model = Generics(edges=self.edges, speaker=chosen.speaker, sigs=chosen.sigs)
        own: dict[str, Any] = {"form": chosen.form, "referent": chosen.referent, "joint": chosen.joint}
        ratings = Ratings(self.ratings, **self.rating_options | {k: v for k, v in own.items() if v is not None})
        ratings.checksums = self.checksums
        likelihood = Likelihood(lapse=chosen.lapse, overdispersion=chosen.overdispersion)
        trials = read_table(self.trials, (), name=f"the {self.name} trials")
        preset: dict[str, Any] = {"ratings": ratings, "likelihood": likelihood}
        return Analysis(model, trials, **preset | options)


Reader = Callable[[str], pd.DataFrame]


def _passing(trials: pd.DataFrame, checks: pd.DataFrame, passed: pd.Series) -> pd.DataFrame:
    return trials[trials["workerid"].isin(checks["workerid"][passed])].rename(columns={"workerid": "participant"})


def _generics(read: Reader) -> Study:
    names, checks = {"Category": "kind", "Property": "property"}, read("truth-judgments_catch-trials")
    trials = _passing(read("truth-judgments-n100"), checks, checks["pass"] == 1).rename(columns=names)
    trials = trials.assign(response=trials["response"].map(_KEYS), family=trials["property"].str.removeprefix("dont "))
    ratings = read("generics-prior-trials-n57").rename(columns=names | {"workerid": "participant"})
    # The authors match kinds exactly, so a rater's own "lions" informs the prior but not the referent Lions.
    ratings = ratings.assign(
        kind=ratings["kind"].where(ratings["kind"].isin(trials["kind"]), ""), prevalence=ratings["prevalence"] / 100
    )
    return Study(
        "generics",
        trials[["participant", "kind", "property", "family", "response"]],
        ratings[["participant", "kind", "property", "prevalence"]],
        "item",
        {"r2": 0.9978, "mse": 0.00035, "alpha": 2.47, "alpha_hdi95": [2.18, 2.75]},
        rating_options={"form": "beta", "referent": "latent"},
    )


def _habituals(read: Reader) -> Study:
    checks = read("habituals-endorsement-catch_trials")
    trials = _passing(read("habituals-endorsement"), checks, checks["pass"] == 1).rename(
        columns={"habitual": "property"}
    )
    log_rate = np.log(trials["n_instances"] * trials["time_period"].map(_A_YEAR))
    nearest = (np.floor(np.interp(log_rate, _LOG_RATES, [0, _LOG_RATE_BINS])) + 0.5) / _LOG_RATE_BINS
    trials = trials.assign(prevalence=nearest, response=trials["response"].map(_KEYS))
    checks = read("habituals-priors-catch_trials")
    rated, strata = _passing(read("habituals-priors"), checks, checks["pass"] == 1), []
    for gender in ("men", "women"):
        rate = rated[f"nInstances_{gender}"] * rated[f"comparisonTime_{gender}"].map(_A_YEAR)
        columns = {"share": rated[f"nPersons_{gender}"] / rated[f"comparisonNum_{gender}"], "property": rated["item"]}
        log_rate = np.log(rate.where(rate > 0)).fillna(_LOG_RATE_OF_NEVER)
        strata.append(rated[["participant"]].assign(stratum=gender, log_rate=log_rate, **columns))
    return Study(
        "habituals",
        trials[["participant", "property", "prevalence", "response"]],
        pd.concat(strata, ignore_index=True),
        "property",
        {"r2": 0.894, "mse": 0.00598, "alpha": 3.74, "alpha_hdi95": [3.36, 4.62]},
        edges=_LOG_RATE_BINS,
        rating_options={"form": "frequency", "log_rates": _LOG_RATES},
    )


def _causals(read: Reader) -> Study:
    def checked(name: str, excused: tuple[int, ...] = ()) -> pd.DataFrame:
        checks = read(f"causals-8-{name}-catch_trials")
        passed = (checks["pass_story"] == 1) & ((checks["pass_numeric"] == 1) | checks["workerid"].isin(excused))
        return _passing(read(f"causals-8-{name}-trials"), checks, passed).rename(columns={"distribution": "property"})

    trials = pd.concat([checked("20"), checked("70")], ignore_index=True)
    # Each frequency lies on an edge, and the authors take the bin above. The two samples number their people alike.
    people = trials["frequency"].astype(str) + "-" + trials["participant"].astype(str)
    trials = trials.assign(prevalence=trials["frequency"] / 100 + 0.025, participant=people)
    return Study(
        "causals",
        trials[["participant", "property", "prevalence", "response"]],
        checked("prior", _EXCUSED).rename(columns={"response": "prevalence"})[
            ["participant", "property", "prevalence"]
        ],
        "property",
        {"r2": 0.835, "mse": 0.0123},
        rating_options={"form": "beta", "clip": 0.001},
    )


_LOADERS = {"generics": _generics, "habituals": _habituals, "causals": _causals}


def _fetch(name: str) -> Path:
    import pooch

    folder = platformdirs.user_cache_path("rsa-jax") / "tessler-goodman-2019"
    try:
        return Path(pooch.create(folder, URL, registry=CHECKSUMS).fetch(name))
    except (OSError, ValueError) as error:
        reason = "it does not match its checksum" if isinstance(error, ValueError) else type(error).__name__
        raise DataError(
            f"Cannot download {URL}{name} ({reason}). Get the data folder of github.com/mhtess/genlang-paper, "
            "and name it with --data."
        ) from None


def _locate(folder: Path, name: str) -> Path:
    """A file, given the authors' data folder, its parent, or the study's own folder."""
    places = [
        folder / name,
        *(folder / inner / name for inner in ("data", "tessler-goodman-2019")),
        folder / name.split("/", 1)[1],
    ]
    if not (found := [place for place in places if place.is_file()]):
        raise DataError(f"{folder} has no {name}. Name the data folder of github.com/mhtess/genlang-paper.")
    return found[0]


def load(study: str, data: Destination | None = None) -> Study:
    """`generics`, `habituals` or `causals`, from the folder `data`, or else downloaded once and checked."""
    loader, checksums = _LOADERS[check_choice("study", study, list(_LOADERS))], {}

    def read(stem: str) -> pd.DataFrame:
        [name] = (name for name in CHECKSUMS if name.endswith(f"/{stem}.csv"))
        path = _fetch(name) if data is None else _locate(Path(data).expanduser(), name)
        table = read_table(path, ["workerid"])
        checksums[name] = table.checksum
        return table.cells.reset_index(drop=True).astype(object).apply(_numeric_if_possible)

    try:
        return dataclasses.replace(loader(read), checksums=checksums)
    except (KeyError, TypeError) as error:
        changed = [name for name, checksum in checksums.items() if checksum != CHECKSUMS[name]]
        if not changed:
            raise
        raise DataError(
            f"{changed[-1]} is not the authors' file, and a column is missing or wrong ({error})."
        ) from None


def _numeric_if_possible(column: pd.Series) -> pd.Series:
    numbers = pd.to_numeric(column.str.replace(",", "."), errors="coerce")
    return numbers if numbers.notna().all() else column
