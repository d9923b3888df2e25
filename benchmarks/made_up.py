"""Inputs of any size for the table of features."""

import numpy as np
import pandas as pd

import sbert_flax as sbert

RANDOM = np.random.default_rng(7)


def trials(count, groups):
    prevalence, group = RANDOM.integers(1, 10, count) / 10, RANDOM.integers(groups, size=count)
    rate = 1 / (1 + np.exp(1 + np.sin(group) - 4 * prevalence))
    return pd.DataFrame({"context": group, "prevalence": prevalence, "response": 1 * (RANDOM.random(count) < rate)})


def questions(count):
    spoken = sbert.world().query("current != ''")
    asked = spoken.assign(current=spoken["current"].str.replace(r"\w+$", "[MASK]", regex=True))
    return asked.sample(count, replace=True, random_state=0)
