"""Ratings matched to a fit's items, and summed into what the kernels of `rating_forms` take."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
import scipy
from jaxtyping import Float, Int

from rsa_jax import binning, rating_forms
from rsa_jax.cell_values import gist
from rsa_jax.errors import DataError, ModelError
from rsa_jax.model import Model
from rsa_jax.parameters import Parameter, Probability
from rsa_jax.ratings import Ratings
from rsa_jax.support.errors import suggestion

RowWeights = Float[np.ndarray, "rating replicate"]
_MARGIN = 1e-9
_LATENT_QUANTILES = 1024


def _beta(mean: str, concentration: str) -> list[Parameter]:
    return [
        Parameter(name=mean, default=0.5, low=_MARGIN, high=1 - _MARGIN),
        Parameter(name=concentration, default=5, low=1e-3, high=binning.MOST_CONCENTRATION, log_scale=True),
    ]


def rating_parameters(ratings: Ratings) -> dict[Parameter, str]:
    """The ratings' parameters, and the family of groups over which each varies."""
    if ratings.form == "histogram":
        return {}
    if ratings.form == "frequency":
        low, high = ratings.log_rates
        every = [
            *_beta("share_mean", "share_concentration"),
            Parameter(name="log_rate_mean", default=(low + high) / 2, fit_bounds=(low + 0.5, high + 0.5)),
            Parameter(name="log_rate_sd", default=2, low=0, low_allowed=False, fit_bounds=(0.01, 10)),
            Parameter(name="share", default=0.5, low=1e-12, high=1 - 1e-12),
        ]
        return dict.fromkeys(every, "stratum")
    mixture = [Probability(name="potential", default=0.5), *_beta("mean_when_present", "concentration")]
    own = _beta("referent_mean", "referent_concentration") if ratings.referent in ("averaged", "latent") else []
    return dict.fromkeys(mixture, "property") | dict.fromkeys(own, "referent")


def _summing(group: Int[np.ndarray, " rating"], groups: int, values: Any = 1.0) -> "scipy.sparse.csr_array":
    """The matrix that sums weighted `values` within groups. Ratings in the group -1 are passed over."""
    used = np.flatnonzero(group >= 0)
    entries = np.broadcast_to(values, group.shape)[used]
    return scipy.sparse.csr_array((entries, (group[used], used)), (groups, len(group)))


def _gists(names: pd.Series) -> np.ndarray:
    codes, distinct = pd.factorize(names)
    return np.array([gist(str(name)) for name in distinct], dtype=object)[codes]


def _moments(weights: Any, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and concentration of a Beta with each group's weighted moments, drawn in from the bounds."""
    count = weights.sum(1) + 0.1
    mean = (weights @ x + 0.05) / count
    variance = (weights @ x**2 + 0.03) / count - mean**2
    return mean, np.clip(mean * (1 - mean) / variance - 1, 0.3, 80)


class RatedItems:
    """The ratings of the properties and kinds that a fit's cells name.

    `labels` holds the groups of each family, and `of_cell` and `of_rating` each cell's and rating's place among them.
    """

    def __init__(self, ratings: Ratings, model: Model, cells: pd.DataFrame, places: list[str]) -> None:
        if "prior_weights" not in [parameter.name for parameter in model.parameters] or not hasattr(model, "edges"):
            raise ModelError(
                "To take its priors from ratings, a model needs 'prior_weights' and edges, as Generics has."
            )
        self.ratings, self.bins, self.edges = ratings, model.axes["prevalence"], model.edges
        self.labels: dict[str, list[Any]] = {}
        self.of_cell: dict[str, np.ndarray] = {}
        self.of_rating: dict[str, np.ndarray] = {}
        rows = ratings.rows
        for family, keys in {"property": ["property"], "referent": ["kind", "property"]}.items():
            if set(keys) <= set(ratings.keys):
                self._match(family, cells[keys], rows[keys], places)
        if ratings.form == "frequency":
            owner = pd.Series(self.of_rating["property"]).where(lambda place: place >= 0)
            strata = rows.groupby([owner, "stratum"], observed=True)
            self.of_rating["stratum"] = strata.ngroup().fillna(-1).to_numpy(int)
            self._property_of_stratum = np.array([int(place) for place, _ in strata.size().index])
            self.labels["stratum"] = [
                f"{self.labels['property'][int(at)]} / {name}" for at, name in strata.size().index
            ]
            low, high = ratings.log_rates
            self.rated = (rows["log_rate"].to_numpy() - low) / (high - low)
        else:
            self.rated = rows["prevalence"].to_numpy()
        self.clipped = np.clip(self.rated, ratings.clip, 1 - ratings.clip)
        self.form = self._form()

    def _match(self, family: str, wanted: pd.DataFrame, rated: pd.DataFrame, places: list[str]) -> None:
        self.of_cell[family] = codes = wanted.groupby(list(wanted), observed=True).ngroup().to_numpy()
        first = np.unique(codes, return_index=True)[1]
        groups = wanted.iloc[first]
        index, given = (pd.MultiIndex.from_arrays([_gists(rows[key]) for key in wanted]) for rows in (groups, rated))
        self.of_rating[family] = index.get_indexer(given)
        names = groups.itertuples(index=False)
        self.labels[family] = [name[0] if len(name) == 1 else " / ".join(map(str, name)) for name in names]
        if len(unrated := np.setdiff1d(np.arange(len(groups)), self.of_rating[family])):
            name, key = groups.iloc[unrated[0]], wanted.columns[0]
            what = " and ".join(f"the {key} {name[key]!r}" for key in wanted)
            near = suggestion(name[key], set(rated[key]) - {name[key]})
            raise DataError(
                f"{places[first[unrated[0]]]} has {what}, with no ratings in {self.ratings.name} "
                f"({len(unrated):,} of {len(groups):,} lack them).{near} Add ratings, or drop those rows."
            )

    def _sums(self, family: str, values: Any = 1.0) -> "scipy.sparse.csr_array":
        return _summing(self.of_rating[family], len(self.labels[family]), values)

    def _form(self) -> rating_forms.Form:
        if self.ratings.form == "histogram":
            return rating_forms.Tables()
        if self.ratings.form == "frequency":
            edges, owner = np.interp(self.edges, [0, 1], self.ratings.log_rates), self._property_of_stratum
            return rating_forms.Frequencies(edges, owner, np.bincount(owner).astype(float))
        # Ratings repeat, so each property's density is needed only at its distinct ones.
        owner, properties = self.of_rating["property"], len(self.labels["property"])
        rank = pd.Series(self.clipped).where(owner >= 0).groupby(owner).rank(method="dense").fillna(0).to_numpy(int) - 1
        self._slot = np.where(owner >= 0, rank * properties + owner, -1)
        distinct = np.full((rank.max() + 1, properties), 0.5)
        distinct.flat[self._slot[owner >= 0]] = self.clipped[owner >= 0]
        absent = -np.diff((1 - self.edges) ** rating_forms.ABSENT_B) + binning.FLOOR
        return rating_forms.BetaMixtures(binning.Quadrature.over(self.edges), absent, np.log([distinct, 1 - distinct]))

    def _nearness(self, x: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The two bins nearest each value, each with its share of that value."""
        position = np.interp(x, self.bins, np.arange(len(self.bins)))
        yield np.floor(position).astype(int), 1 - position % 1
        yield np.ceil(position).astype(int), position % 1

    def histogram(self, family: str, weights: RowWeights | None = None) -> Float[np.ndarray, "bin group replicate"]:
        """Each rating split between its two nearest bins, plus one count shared among all bins."""
        weights = np.ones((len(self.rated), 1)) if weights is None else weights
        owner, groups, bins = self.of_rating[family], len(self.labels[family]), len(self.bins)
        parts = (
            _summing(np.where(owner >= 0, at * groups + owner, -1), bins * groups, share) @ weights
            for at, share in self._nearness(self.rated)
        )
        counts = (np.add(*parts) + 1 / bins).reshape(bins, groups, -1)
        return counts / counts.sum(0)

    def means(self, family: str, weights: RowWeights | None = None) -> Float[np.ndarray, "group replicate"]:
        """Each group's mean rating, on the model's scale."""
        weights = np.ones((len(self.rated), 1)) if weights is None else weights
        return (self._sums(family, self.rated) @ weights) / (self._sums(family) @ weights)

    def data(self, weights: RowWeights | None = None) -> dict[str, np.ndarray]:
        """What `form` evaluates, with ratings counted these many times in each replicate."""
        weights = np.ones((len(self.rated), 1)) if weights is None else weights
        ratings, data = self.ratings, {}

        def sums(family: str, *terms: Any) -> np.ndarray:
            return np.stack([self._sums(family, term) @ weights for term in (1.0, *terms)])

        if isinstance(self.form, rating_forms.Frequencies):
            share, rate = ratings.rows["share"].to_numpy(), ratings.rows["log_rate"].to_numpy()
            return {
                "share_sums": sums("stratum", np.log(share), np.log1p(-share)),
                "rate_sums": sums("stratum", rate, rate**2),
            }
        if isinstance(self.form, rating_forms.BetaMixtures):
            shape = self.form.logs.shape[1:]
            data["counts"] = (_summing(self._slot, shape[0] * shape[1]) @ weights).reshape(*shape, -1)
        else:
            data["log_prior"] = np.log(self.histogram("property", weights))
        if ratings.referent == "point":
            place = np.arange(len(self.bins))[:, None, None]
            with np.errstate(divide="ignore"):
                data["log_referent"] = np.log(
                    sum((place == at) * share for at, share in self._nearness(self.means("referent", weights)))
                )
        elif ratings.referent != "stated" and ratings.form == "beta":
            data["referent_sums"] = sums("referent", np.log(self.clipped), np.log1p(-self.clipped))
        elif ratings.referent != "stated":
            data["log_referent"] = np.log(self.histogram("referent", weights))
        return data

    def guesses(self) -> list[dict[str, Float[np.ndarray, " group"]]]:
        """Values to start from. A mixture can have several optima, so its guesses differ in what counts as absent."""
        if self.ratings.form == "frequency":
            strata, rows = self._sums("stratum"), self.ratings.rows
            share, concentration = _moments(strata, rows["share"].to_numpy())
            mean, square = (strata @ rows["log_rate"].to_numpy() ** power / strata.sum(1) for power in (1, 2))
            rates = {"log_rate_mean": mean, "log_rate_sd": np.sqrt(np.abs(square - mean**2)) + 0.1}
            return [{"share_mean": share, "share_concentration": concentration, "share": share, **rates}]
        guesses = []
        for absent_below in (0.03, 0.15, 0.0, 0.6):
            present = self._sums("property", 1.0 * (self.clipped > absent_below))
            guess = dict(zip(("mean_when_present", "concentration"), _moments(present, self.clipped), strict=True))
            guess["potential"] = np.clip(present.sum(1) / self._sums("property").sum(1), 0.02, 0.98)
            if "referent" in self.labels:
                guess["referent_mean"], guess["referent_concentration"] = _moments(self._sums("referent"), self.clipped)
            guesses.append(guess)
        return guesses

    @staticmethod
    def has_latents(values: Mapping[str, np.ndarray]) -> bool:
        return {"share", "share_mean", "share_concentration"} <= set(values)

    def latent_draws(self, values: Mapping[str, np.ndarray]) -> dict[str, Float[np.ndarray, "1 group draw"]]:
        """Even draws of the latent values from the distribution that the ratings give them, at one point."""
        mean, concentration = values["share_mean"], values["share_concentration"]
        # A lattice in which the strata of one property are independent: each takes its own stride through the draws.
        owner, count = self._property_of_stratum, _LATENT_QUANTILES
        stride = np.array(
            [pow(275, int(rank), count) for rank in np.arange(len(owner)) - np.searchsorted(owner, owner)]
        )
        levels = (np.arange(count) * stride[:, None] % count + 0.5) / count
        shares = scipy.special.betaincinv(mean * concentration, (1 - mean) * concentration, levels)
        return {"share": np.clip(shares, 1e-12, 1 - 1e-12)}
