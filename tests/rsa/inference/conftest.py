import itertools

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

KINDS, PROPERTIES = ["Feps", "Lorches", "=1+1"], ["glow", "<b>hum</b>", "$x^2$ wings"]


@pytest.fixture(scope="session")
def study():
    """A made-up study of nine items: 40 people's trials, and 12 raters' ratings in percent."""
    random = np.random.default_rng(0)
    items = dict(zip(itertools.product(KINDS, PROPERTIES), random.uniform(0.05, 0.95, 9), strict=True))
    others = dict.fromkeys(itertools.product(["Daxes"], PROPERTIES), 0.002)
    ratings = [
        (rater, *item, round(100 * random.beta(8 * mean, 8 * (1 - mean))))
        for rater in range(12)
        for item, mean in (items | others).items()
    ]
    trials = [
        (f"worker{person}", *item, int(random.random() < expit(4 * mean - 1.5 + shift)))
        for person, shift in enumerate(random.normal(0, 1, 40))
        for item, mean in items.items()
    ]
    return (
        pd.DataFrame(trials, columns=["participant", "kind", "property", "response"]),
        pd.DataFrame(ratings, columns=["participant", "kind", "property", "prevalence"]),
    )
