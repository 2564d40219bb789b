"""The public files, as published, with no options beyond the label and the columns to ignore."""

import numpy as np
import pytest
from tables import noted, read

import sapwood
from benchmarks import peers, reasons, summary
from benchmarks.common import labelled


def test_the_air_quality_csv_and_workbook_agree(public):
    paths = [public / "raw" / f"AirQualityUCI.{ending}" for ending in ("csv", "xlsx")]
    text, book = (read(path, missing=-200)[0] for path in paths)
    assert list(text) == list(book)
    assert (text["Date"], text["Time"]) == (book["Date"], book["Time"])
    for name in list(text)[2:]:
        rounded, exact = (np.array(cells[name], dtype=float) for cells in (text, book))
        np.testing.assert_allclose(rounded, exact, atol=0.51)
    results = [sapwood.explain(path) for path in paths]
    assert results[0].kinds == results[1].kinds
    assert all(len(r.flagged) == 9357 and noted(r, "-200 is read as a code") for r in results)


def test_hypothyroid_as_arff_and_as_csv(public):
    arff = sapwood.explain(public / "raw/hypothyroid.arff", "Class", normal="negative")
    text = sapwood.explain(public / "mixed/hypothyroid.csv", "label", ignore="diagnosis")
    assert np.array_equal(arff.flagged, text.flagged)
    assert list(map(str, arff.rules)) == list(map(str, text.rules))
    assert text.why(1364).evidence == "age is 455; normal rows run from 1 to 94."


@pytest.mark.parametrize(
    ("name", "leak"), [("nslkdd_rare", "attack"), ("fraud_transactions_week", "TX_FRAUD_SCENARIO")]
)
def test_leaks_are_flagged(public, name, leak):
    rules = sapwood.summarize(public / f"mixed/{name}.csv.gz", "label")
    assert noted(rules, f"{leak!r} all but copies the label")


def test_no_gene_is_dropped_for_being_all_different(public):
    result = sapwood.explain(public / "mixed/golub_leukemia.csv.gz", "label", ignore="diagnosis")
    assert list(result.kinds.values()).count("number") == 7129


@pytest.mark.usefixtures("public")
@pytest.mark.parametrize("case", [summary.letter, summary.fraud, summary.machines])
def test_the_summary_meets_its_targets(case):
    assert {row[-1] for row in case()} == {"met"}


@pytest.mark.usefixtures("public")
def test_the_summary_has_lost_no_accuracy():
    runs = summary.splits(["annthyroid", "cardio", "pageblocks", "pendigits"], seeds=1)
    score, conditions = np.mean([summary.held_out(peers.summary, *run) for run in runs], axis=0)
    assert score >= 0.84
    assert conditions <= 20


@pytest.mark.usefixtures("public")
def test_reasons_have_lost_no_accuracy():
    for kind, plant, least in (
        ("spike", reasons.spikes, 0.98),
        ("pair", reasons.broken_pairs, 0.9),
    ):
        hits = []
        for name in ("cardio", "pendigits"):
            frame, labels = labelled(f"numeric/{name}")
            normal = frame[~labels].astype(float)
            rows, altered = plant(normal, np.random.default_rng(0))
            found = sapwood.Explainer(normal.drop(index=rows.index)).why(rows)
            hits += map(set.__contains__, reasons.columns_of(found), altered)
        assert np.mean(hits) >= least, kind
