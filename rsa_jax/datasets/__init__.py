"""Data that ships with the library."""

from importlib import resources

import pandas as pd

CONTEXT_CREDIT = (
    "Collected by Michael Henry Tessler (https://github.com/mhtess/generics) as a replication of "
    "Cimpian, Brandone & Gelman (2010), Cognitive Science 34(8)."
)


def context_counts() -> pd.DataFrame:
    """How often 80 people judged a generic true, by `context` and `prevalence`: 2,400 trials in 15 rows.

    The property was described plainly (`bare`), as dangerous or as distinctive. `README.md` beside the file has the
    full credit to Michael Henry Tessler, who collected the trials.
    """
    with (resources.files(__name__) / "context-counts.csv").open("rb") as file:
        return pd.read_csv(file)
