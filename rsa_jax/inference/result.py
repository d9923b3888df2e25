"""What a fit returns."""

import dataclasses
from typing import Any

import pandas as pd

from rsa_jax.support.errors import listing


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """The best parameters found, and how far to trust them.

    Attributes:
        parameters: Every value, free or fixed. Weights map label to share; a grouped parameter maps group to value.
        log_likelihood: Bernoulli, without binomial coefficients.
        log_prior: The log density of `priors=` at these values, or 0.
        converged: Whether the best start ended where the gradient vanishes.
        predictions: A row for each group and prevalence, with the counts and the `observed` and `predicted` rates.
        curves: The fitted `endorsement` for each group at every bin.
        free: The parameters that were fitted.
        by: The column that each grouped parameter varies with.
        free_values: How many numbers were fitted. Weights that sum to 1 count one fewer than their length.
        on_bound: The fitted values that sit on a bound, named like `concentration` or `cost[danger]`.
        not_pinned: The fitted values that the data leave loose, named the same way.
        starts: How many starts of the full model were run.
        starts_at_best: How many of them came within 0.01 of the best score.
        notes: What was assumed or left out in reading the data.
    """

    parameters: dict[str, Any]
    log_likelihood: float
    log_prior: float
    converged: bool
    predictions: pd.DataFrame
    curves: pd.DataFrame
    free: tuple[str, ...]
    by: dict[str, str]
    free_values: int
    on_bound: tuple[str, ...]
    not_pinned: tuple[str, ...]
    starts: int
    starts_at_best: int
    notes: tuple[str, ...]

    def table(self) -> pd.DataFrame:
        """One row for each number in `parameters`, with its `name`, `value` and `status`."""
        flags = {"on a bound": set(self.on_bound), "not pinned down": set(self.not_pinned)}
        rows = []
        for parameter, value in self.parameters.items():
            for name, number in flattened(parameter, value):
                status = ", ".join(flag for flag, names in flags.items() if name in names)
                rows.append((name, number, status if parameter in self.free else "fixed"))
        return pd.DataFrame(rows, columns=["name", "value", "status"])

    def headline(self) -> str:
        """The score and the state of the search, in two sentences."""
        state = "Converged" if self.converged else "DID NOT CONVERGE"
        search = f" {state}; {self.starts_at_best:,} of {self.starts:,} starts reached this score." if self.free else ""
        return (
            f"Log-likelihood {self.log_likelihood:.2f} for {self.predictions['trials'].sum():,} trials, "
            f"with {self.free_values:,} free values.{search}"
        )

    def to_dict(self) -> dict[str, Any]:
        """Every attribute as plain Python, with tables as lists of rows."""
        return {
            name: value.to_dict("records") if isinstance(value, pd.DataFrame) else value
            for name, value in vars(self).items()
        }

    def __repr__(self) -> str:
        rows = self.table().to_string(index=False, float_format="{:.4g}".format, max_rows=60)
        return "\n".join([self.headline(), rows, *self.notes])


def flattened(name: str, value: Any, keys: tuple[Any, ...] = ()) -> list[tuple[str, Any]]:
    """Each number of a nested value, under a name like `sig_weights[danger, majority]`."""
    if not isinstance(value, dict):
        return [(f"{name}[{listing(keys)}]" if keys else name, value)]
    return [entry for key, inner in value.items() for entry in flattened(name, inner, (*keys, key))]
