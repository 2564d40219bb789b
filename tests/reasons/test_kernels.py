from itertools import combinations

import naive
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tables import SEEDS, numbers

from sapwood.reasons.distance import Distances
from sapwood.reasons.holes import HoleSearch, shapes_of
from sapwood.reasons.reference import Reference


def reference_of(normal):
    return Reference(normal.T.copy(), {}, len(normal))


def plain_merit(row, normal, sides):
    """Widen every side by one row at a time, until the box would take in a row."""
    size, lists, kept = len(normal), [], []
    for feature, downward in (divmod(side, 2) for side in sides if side >= 0):
        values = normal[:, feature] * (1 if downward else -1)
        if np.isnan(row[feature]):
            lists.append(np.flatnonzero(np.isnan(values)))
            kept.append(0 if downward else len(lists[-1]))
            if not kept[-1]:
                return 0
        else:
            lists.append(np.argsort(values)[: np.count_nonzero(~np.isnan(values))])
            kept.append(np.sum(values <= row[feature] * (1 if downward else -1)))
            if kept[-1] > 0.9 * size:
                return 0
    merit = 0
    for room in range(size + 1):
        members = [set(rows[: count + room]) for rows, count in zip(lists, kept, strict=True)]
        if set.intersection(*members):
            break
        expected = [size * np.prod(np.array(n) / size) for n in (list(map(len, members)), kept)]
        merit = expected[0] - expected[1]
    return merit


@settings(max_examples=25)
@given(SEEDS, st.booleans())
def test_the_best_hole_equals_that_of_a_plain_search(seed, gaps):
    row, *normal = numbers(seed, 61, 3)
    normal = np.array(normal)
    normal[:, 1] += 2 * normal[:, 0]
    normal[: 12 * gaps, 2], row[2] = np.nan, np.nan if gaps and seed % 2 else row[2]
    reference, shapes = (
        reference_of(normal),
        shapes_of([*combinations(range(3), 2), (0, 1, 2)]),
    )
    holes = HoleSearch(reference, shapes).best(reference.place(row[None]))
    merits = [plain_merit(row, normal, sides) for sides in shapes.sides] * shapes.weights
    assert holes.merit[0] == pytest.approx(merits.max())


@given(SEEDS, st.integers(1, 3))
def test_the_distance_equals_a_plain_scan(seed, count):
    row, *normal = numbers(seed, 120, 4)
    normal = np.array(normal)
    row[0], normal[:, 0] = np.exp(2 * row[0]), np.exp(2 * normal[:, 0])  # a heavy tail
    reference, columns = reference_of(normal), np.random.default_rng(seed).permutation(4)[:count]
    found = Distances(reference).nearest(reference.place(row[None]), np.array([[*columns, -1]]))
    assert found[0] == pytest.approx(naive.nearest_distance(row, normal, columns))


@given(SEEDS, st.integers(1, 70))
def test_ranks_equal_those_of_searchsorted(seed, rows):
    random = np.random.default_rng(seed)
    values = random.choice([-np.inf, -1, 0, 0.5, 2, np.inf, np.nan], (rows + 9, 3))
    placed = reference_of(values[9:]).place(values[:9])
    for feature, ordered in enumerate(np.sort(values[9:].T)):
        for ranks, side in ((placed.first, "left"), (placed.last, "right")):
            assert np.array_equal(
                ranks[:, feature], ordered.searchsorted(values[:9, feature], side)
            )
