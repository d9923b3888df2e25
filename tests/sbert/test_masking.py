from collections import Counter

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

from sbert_flax import objective, randomness
from sbert_flax.masking import Masking, mask

MASKING = Masking(targets=2, pad=0, mask=1, first_ordinary=2, vocabulary=29)
masked = jax.jit(mask, static_argnums=2)


@given(
    arrays(np.int32, (20, 6), elements=st.sampled_from([0, 0, 2, 5, 28])),
    st.integers(0, 2**31),
    st.sampled_from([2, 4]),
)
def test_padding_is_never_masked_and_every_example_has_a_target(chunks, seed, targets):
    chunks[:, 3] = 7
    seeds = (seed + np.arange(20)).astype(np.uint32)
    examples = jax.device_get(masked(chunks, seeds, MASKING._replace(targets=targets)))
    for chunk, tokens, at, answers, counts in zip(chunks, *examples, strict=True):
        assert len(set(at[counts])) == counts.sum() == min(targets, np.count_nonzero(chunk))
        assert chunk[at[counts]].tolist() == answers[counts].tolist()
        assert answers[counts].all()
        assert set(np.flatnonzero(tokens != chunk)) <= set(at[counts])
        assert ((tokens == 0) == (chunk == 0)).all()


def test_masking_has_berts_rates_and_even_choices():
    count = 100_000
    chunks = np.tile([9, 9, 0, 9, 0, 9, 9], (count, 1))
    examples = jax.device_get(masked(chunks, np.arange(count, dtype=np.uint32), MASKING))
    pairs = Counter(map(tuple, examples.at.tolist()))
    assert len(pairs) == 20
    assert stats.chisquare(list(pairs.values())).pvalue > 1e-3
    shown = np.bincount(np.take_along_axis(examples.tokens, examples.at, 1).ravel())
    expected = np.full(29, 0.1 / 27)
    expected[1], expected[9] = 0.8, 0.1 + 0.1 / 27
    assert stats.chisquare(shown[1:], 2 * count * expected[1:]).pvalue > 1e-3


@pytest.mark.parametrize("size", [1, 2, 97, 22_000])
def test_shuffling_is_a_permutation(size):
    assert sorted(jax.jit(randomness.shuffled, static_argnums=2)(np.uint32(5), np.arange(size), size).tolist()) == [
        *range(size)
    ]


def test_shuffling_sends_neighbours_anywhere():
    first, second = np.asarray(
        jax.jit(jax.vmap(lambda seed: randomness.shuffled(seed, jnp.arange(2), 437)))(
            np.arange(40_000, dtype=np.uint32)
        )
    ).T
    assert stats.chisquare(np.bincount(first)).pvalue > 1e-3
    assert stats.chisquare(np.bincount((first - second) % 437)[1:]).pvalue > 1e-3


@pytest.mark.parametrize("fresh_masks", [False, True])
def test_an_epoch_visits_every_example_once(fresh_masks):
    chunks = jnp.arange(2, 14)[:, None].repeat(8, 1)
    recipe = objective.Recipe(None, MASKING, batch=10, masks_per_chunk=5, fresh_masks=fresh_masks)
    examples = jax.jit(jax.vmap(lambda step: objective.batch_at(recipe, chunks, np.uint32(3), step)[0]))(np.arange(12))
    first, second = np.concatenate([examples.answers, examples.at, examples.tokens], -1).reshape(2, 60, -1).tolist()
    assert Counter(row[0] for row in first) == Counter(row[0] for row in second) == dict.fromkeys(range(2, 14), 5)
    assert len(set(map(tuple, first))) > 55
    assert first != second
    assert (sorted(first) == sorted(second)) != fresh_masks
