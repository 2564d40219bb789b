import numpy as np
import polars as pl
import pytest
from tables import numbers

import sapwood
from benchmarks import detector
from benchmarks.common import labelled


def test_a_lone_value_and_a_rare_category_are_noticed_among_many_columns():
    rows, random = numbers(rows=3000, columns=30), np.random.default_rng(1)
    rows[[5, 6]] = 0
    rows[5, 17] = 25
    words = random.choice(["tcp", "udp"], (10, 3000))
    words[3, 6] = "gre"
    frame = pl.DataFrame(rows).hstack(pl.DataFrame({f"w{i}": w for i, w in enumerate(words)}))
    flagged = sapwood.explain(frame).flagged
    assert (flagged.sum(), flagged[5], flagged[6]) == (30, True, True)


def test_a_table_of_categories_alone():
    assert sapwood.explain({"a": ["x", "y"] * 50 + ["z"]}).flagged[-1]


@pytest.mark.usefixtures("public")
def test_it_is_sound_on_mixed_public_tables():
    patients, ill = labelled("mixed/hypothyroid", ["diagnosis"])
    assert detector.aucs(patients, ill)[0] >= 0.75
    assert sapwood.explain(patients).flagged[patients.age.idxmax()]
    assert detector.aucs(*labelled("mixed/nslkdd_rare", ["attack", "attack_category"]))[0] >= 0.9


@pytest.mark.parametrize(
    "frame",
    [
        detector.shops(5),
        detector.shops(5)[["shop", "town"]],
        detector.uneven_shops(5),
        detector.spikes_in_time(5),
    ],
    ids=["a shop in the wrong town", "with no numbers", "in uneven towns", "spikes beside a time"],
)
def test_twenty_planted_rows_are_among_the_top_thirty(frame):
    assert np.sum(np.argsort(-detector.built_in_scores(frame))[:30] < 20) >= 16


def test_a_code_hides_no_spike():
    rows = numbers(rows=3000, columns=2).round(2)
    rows[:30, 0], rows[100:140, 1] = 8 + rows[:30, 0] / 3, -999
    assert sapwood.explain(rows).flagged[:30].sum() >= 28


@pytest.mark.parametrize("share", [0.03, 0.05, 0.1])
def test_a_cluster_beside_the_tail_is_no_noise(share):
    rows = np.random.default_rng(0).normal(size=(3000, 3))
    rows[: int(3000 * share), 1] += 4
    assert "x1" in {name for rule in sapwood.summarize(rows) for name in rule.columns}
