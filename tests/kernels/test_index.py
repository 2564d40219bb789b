import naive
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from tables import SEEDS

from sapwood.kernels.jit import to_bits, to_bools
from sapwood.reasons.normal import NormalRows

ROWS = st.sampled_from([1, 63, 64, 65, 500, 40_000])


def values_and_boxes(seed, rows):
    random = np.random.default_rng(seed)
    values = random.standard_normal((4, rows))
    values[1], values[3] = values[1].round(), random.choice([1.0, np.nan])
    values[2, random.random(rows) < 0.2] = random.choice([np.nan, np.inf, -np.inf])

    def side(feature):
        ends = [-np.inf, np.inf, *random.normal(size=2), *random.choice(values[feature], 3)]
        low, high = np.sort(random.choice(ends, 2))
        return (feature, high, high) if np.isnan(high) else (feature, low, high)

    features = [random.permutation(4)[: random.integers(1, 4)] for _ in range(12)]
    members = (random.random(rows) < 0.9) | (np.arange(rows) == 0)
    return values, members, [[side(feature) for feature in used.tolist()] for used in features]


@given(SEEDS, ROWS)
def test_counts_equal_a_plain_scan(seed, rows):
    values, members, boxes = values_and_boxes(seed, rows)
    index = NormalRows(list(values), members)
    inside = [np.flatnonzero(naive.in_box(values, box) & members) for box in boxes]
    starts = np.cumsum([0, *map(len, boxes)])
    assert index.count_many(np.vstack(boxes), starts).tolist() == list(map(len, inside))
    for box, expected in zip(boxes, inside, strict=True):
        assert index.count(box) == len(expected)
        assert np.array_equal(index.rows(box), expected)


@given(SEEDS, ROWS)
def test_the_nearest_value_cut_off_equals_a_plain_scan(seed, rows):
    values, members, boxes = values_and_boxes(seed, rows)
    index = NormalRows(list(values), members)
    for box in boxes:
        side = seed % len(box)
        feature, low, high = box[side]
        if np.isnan(low):
            continue
        others = values[feature, naive.in_box(values, np.delete(box, side, axis=0)) & members]
        below, above = others[others < low], others[others > high]
        found = [index.nearest_cut_off(box, side, below=end) for end in (True, False)]
        np.testing.assert_array_equal(
            found, [max(below, default=np.nan), min(above, default=np.nan)]
        )


@given(st.lists(st.booleans(), max_size=200))
def test_bitsets_round_trip(rows):
    assert to_bools(to_bits(np.array(rows, dtype=bool)), len(rows)).tolist() == rows
