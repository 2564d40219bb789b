import naive
import numba
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from tables import NUMBER, SEEDS, numbers

from sapwood.base.running import Run
from sapwood.search.kernels.index import SAMPLE_ROWS
from sapwood.search.kernels.jit import to_bools
from sapwood.search.reasons.beam import deepen, new_beam, start_beam
from sapwood.search.reasons.reference import build_reference
from sapwood.search.reasons.sides import NOBODY, Sides, gather_sides


@numba.njit
def gathered(reference, row, left_out, sides):
    return gather_sides(reference, row, left_out, sides)


@numba.njit
def best_pair(sides, sample, least_merit):
    usable, hole = np.arange(len(sides.counts)), np.zeros(2, dtype=np.int64)
    beam, grown = start_beam(sides, usable, 2), new_beam(8, 2, sides.rows.shape[1])
    return deepen(sides, usable, sample, beam, len(usable), 1, grown, hole, least_merit)[1]


def sides_of(values, row, left_out):
    reference = build_reference(values, [NUMBER] * len(values), Run())
    room, words = 18 * len(values), (reference.ordered.shape[1] + 63) // 64
    flags = np.empty((2, room), dtype=bool)
    sides = Sides(
        np.empty((room, 3)), np.empty((room, words), np.uint64), np.empty(room, np.int64), *flags
    )
    count = gathered(reference, row, left_out, sides)
    return Sides(*(part[:count] for part in sides))


@settings(max_examples=60)
@given(SEEDS, st.sampled_from([2, 64, 65, 700, 9_000]), st.sampled_from([NOBODY, 1]))
def test_the_rows_of_each_side_equal_a_plain_scan(seed, rows, left_out):
    random, values = np.random.default_rng(seed), numbers(seed, 4, rows)
    values[1] = values[1].round()
    values[2, random.random(rows) < 0.4] = random.choice([np.nan, np.inf, -np.inf])
    values[3] = random.choice([1.0, np.nan])
    sides, sample = sides_of(values, values[:, 1].copy(), left_out), values[:, :SAMPLE_ROWS]
    assert len(sides.boxes)
    for side, found, count in zip(sides.boxes, sides.rows, sides.counts, strict=True):
        expected = naive.in_box(sample, [side]) & (np.arange(sample.shape[1]) != left_out)
        assert np.array_equal(to_bools(found, sample.shape[1]), expected)
        assert count == expected.sum()


@settings(max_examples=20)
@given(SEEDS)
def test_a_glance_never_loses_the_best_hole(seed):
    values = numbers(seed, 3, 3000)
    values[1] += 2 * values[0]
    sides = sides_of(values, np.array([1.0, -2.0, 0.5]), NOBODY)
    inside = [(side[0], naive.in_box(values, [side])) for side in sides.boxes]
    best = max(
        one.sum() * other.mean() / (1 + (one & other).sum())
        for feature, one in inside
        for second, other in inside
        if feature != second
    )
    for least_merit in (0.0, 0.999 * best):
        np.testing.assert_allclose(best_pair(sides, 3000, least_merit), best)
