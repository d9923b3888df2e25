"""What a fit returns."""

import dataclasses
from typing import TYPE_CHECKING, Any

import pandas as pd

from rsa_jax.support.errors import listing

if TYPE_CHECKING:
    from rsa_jax.inference.analysis import Analysis
    from rsa_jax.ratings import Ratings
    from rsa_jax.support.files import Destination
    from rsa_jax.support.tables import Source


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """The best parameters found, and how far to trust them.

    Attributes:
        parameters: Every value, free or fixed. Weights map label to share; a grouped parameter maps group to value.
        log_likelihood: Of the responses in their order, so without binomial coefficients; plus the density of any
            prior ratings that have parameters.
        log_likelihood_parts: The same, as `endorsements` (or `choices` or `ratings`), `prior_ratings` and
            `referent_ratings`.
        log_prior: The log density of `priors=` at these values, or 0.
        converged: Whether the best start ended where the gradient vanishes.
        in_sample: `log_score`, `explained`, `mse` and `r2` on the data fitted. `compare` gives them on held-out data.
        predictions: A row for each item, with its counts, its `observed` and `predicted` rates and its `log_score`.
            Where something is latent, `conditioned` lets it adapt to the item's own responses, and is no prediction.
        curves: The speaker's `endorsement` for each group at every bin; with ratings, the `prior` and what was `rated`.
            It is empty for choices and sliders.
        responses: How many responses were fitted.
        free: The parameters that were fitted.
        rated: Those of them that belong to the ratings.
        by: The column that each grouped parameter varies with.
        free_values: How many numbers were fitted. Weights that sum to 1 count one fewer than their length.
        on_bound: The fitted values that sit on a bound, named like `concentration` or `cost[danger]`.
        not_pinned: The fitted values that the data leave loose, named the same way. The ratings' are not screened.
        starts: How many starts of the full model were run.
        starts_at_best: How many of them came within 0.01 of the best score.
        notes: What was assumed or left out in reading the data.
        settings, checksums, versions: The options, each table's SHA-256, and the software.
        analysis: What was fitted, which `sample`, `bootstrap` and `compare` take up.
    """

    parameters: dict[str, Any]
    log_likelihood: float
    log_likelihood_parts: dict[str, float]
    log_prior: float
    converged: bool
    in_sample: dict[str, Any]
    predictions: pd.DataFrame
    curves: pd.DataFrame
    responses: int
    free: tuple[str, ...]
    rated: tuple[str, ...]
    by: dict[str, str]
    free_values: int
    on_bound: tuple[str, ...]
    not_pinned: tuple[str, ...]
    starts: int
    starts_at_best: int
    notes: tuple[str, ...]
    settings: dict[str, Any]
    checksums: dict[str, str]
    versions: dict[str, str]
    analysis: "Analysis"

    def predict(self, items: "Source", ratings: "Ratings | Source | None" = None) -> pd.DataFrame:
        """The `predicted` rate for each distinct item of a table, which needs no responses.

        Items take their priors and referents from the fit's own ratings, or from other `ratings`.
        """
        from rsa_jax.inference.simulation import predict_items

        return predict_items(self, items, ratings)

    def save(self, path: "Destination", *, overwrite: bool = False) -> None:
        """Write the fit as JSON, which `load_fit` reads. It holds the counts and ratings, but no participant's name."""
        from rsa_jax.inference.storage import save_fit

        save_fit(self, path, overwrite)

    def table(self, rated: bool = True) -> pd.DataFrame:
        """One row for each number in `parameters`, with its `name`, `value` and `status`; the `rated` ones too."""
        flags = {"on a bound": set(self.on_bound), "not pinned down": set(self.not_pinned)}
        rows = []
        for parameter, value in self.parameters.items():
            for name, number in flattened(parameter, value) if rated or parameter not in self.rated else ():
                status = ", ".join(flag for flag, names in flags.items() if name in names)
                rows.append((name, number, status if parameter in self.free else "fixed"))
        return pd.DataFrame(rows, columns=["name", "value", "status"])

    def headline(self) -> str:
        """The score and the state of the search, in two sentences."""
        state = "Converged" if self.converged else "DID NOT CONVERGE"
        search = f" {state}; {self.starts_at_best:,} of {self.starts:,} starts reached this score." if self.free else ""
        return (
            f"Log-likelihood {self.log_likelihood:.2f} for {self.responses:,} trials, "
            f"with {self.free_values:,} free values.{search}"
        )

    def to_dict(self) -> dict[str, Any]:
        """Every attribute but `analysis` as plain Python, with tables as lists of rows."""
        return {
            name: value.to_dict("records") if isinstance(value, pd.DataFrame) else value
            for name, value in vars(self).items()
            if name != "analysis"
        }

    def __repr__(self) -> str:
        rows = self.table(rated=False).to_string(index=False, float_format="{:.4g}".format, max_rows=60)
        return "\n".join([self.headline(), rows, *self.notes])


def flattened(name: str, value: Any, keys: tuple[Any, ...] = ()) -> list[tuple[str, Any]]:
    """Each number of a nested value, under a name like `sig_weights[danger, majority]`."""
    if not isinstance(value, dict):
        return [(f"{name}[{listing(keys)}]" if keys else name, value)]
    return [entry for key, inner in value.items() for entry in flattened(name, inner, (*keys, key))]
