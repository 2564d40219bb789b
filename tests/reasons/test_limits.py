"""Every count and limit in the evidence is read back from its sentence, and recounted."""

import re
from collections import Counter

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tables import SEEDS

import sapwood
from benchmarks.common import labelled
from sapwood import Condition, Rule
from sapwood.report.words.reason_limits import limit_text

NUMBER = r"(-?\d+(?:\.\d+)?(?:e[-+]\d+)?)"
AMONG = re.compile(
    r"(?:Among the ([\d,]+) normal rows|In the one normal row)(?: (?:with|where) (.+?))?, "
    rf"([\w ]+?) is (?:(at most|at least) {NUMBER}|not between {NUMBER} and {NUMBER})"
    r"(?: in all but ([\d,]+))?(?: \(it is missing in ([\d,]+)\))?"
)
RANGE = re.compile(rf"([\w ]+?) is \S+; normal rows run from {NUMBER} to {NUMBER}")
STRETCH = re.compile(rf"([\w ]+?) is \S+; no normal row lies between {NUMBER} and {NUMBER}")


def count(text, otherwise=0):
    return int(text.replace(",", "")) if text else otherwise


def recount(reason, normal):
    """Check each sentence that states a limit, and say which forms those had."""
    forms = []
    for rows, others, name, way, limit, low, high, but, gaps in AMONG.findall(reason.evidence):
        named = [c for c in reason.rule.conditions if str(c) in others.split(" and ")]
        assert " and ".join(map(str, named)) == others
        values = normal.filter(Rule(named).matches(normal) if named else True)[name]
        assert (len(values), values.null_count()) == (count(rows, 1), count(gaps))
        if way:
            beyond = values > float(limit) if way == "at most" else values < float(limit)
        else:
            beyond = values.is_between(float(low), float(high), closed="none")
        assert beyond.sum() == count(but), reason.evidence
        forms.append("among" if others else "all")
    for name, low, high in RANGE.findall(reason.evidence):
        assert normal[name].is_between(float(low), float(high)).all(), reason.evidence
        forms.append("range")
    for name, low, high in STRETCH.findall(reason.evidence):
        assert not normal[name].is_between(float(low), float(high), closed="none").any()
        forms.append("stretch")
    # No limit may escape in a wording that the patterns miss.
    assert len(forms) == len(re.findall("at most|at least|between|run from", reason.evidence))
    return forms


def table(seed, rows=400):
    """Dependent numbers with many digits, ties, gaps and two clusters, and rows that break them."""
    random = np.random.default_rng(seed)
    a, b, c, d = random.standard_normal((4, rows))
    columns = {
        "a": a * 10.0 ** random.integers(-3, 6),
        "b": a + 0.3 * b,
        "c": (10 * (c - a)).round(),
        "d": d + 30 * (a > 0),
        "kind": np.where(a + d > 0.5, "p", "q"),
    }
    for name in "bc":
        columns[name][:30] = random.permutation(columns[name][:30]) * 1.5
    columns["d"][:2] = 15.5
    columns["b"][random.random(rows) < 0.1] = np.nan
    return pl.DataFrame(columns, nan_to_null=True)


def oddness(rows):
    a, b, c, d = (rows[name].fill_null(0).to_numpy() for name in "abcd")
    is_p = rows["kind"].to_numpy() == "p"
    return np.abs(b) + np.abs(c) / 14 + 9 * (np.abs(d - 15) < 2) + is_p * (a < 0)


def forms_in(frame, result):
    normal, forms = frame.filter(~result.flagged), Counter()
    for row, reason in result.reasons.items():
        forms.update(recount(reason, normal))
        if reason.rule:
            matched = reason.rule.matches(frame)
            assert matched[row]
            assert reason.normal_matched == matched[~result.flagged].sum()
            assert reason.other_anomalies == matched[result.flagged].sum() - 1
    return forms


@settings(max_examples=12)
@given(SEEDS)
def test_every_limit_is_true_with_labels_alone(seed):
    frame = table(seed)
    forms = forms_in(frame, sapwood.explain(frame, np.arange(400) < 30, max_rules=1, pairs=False))
    assert forms["among"]


@settings(max_examples=12)
@given(SEEDS)
def test_every_limit_is_true_with_a_detector(seed):
    frame = table(seed)
    result = sapwood.explain(frame, detector=oddness, top=25, max_rules=1, pairs=False)
    assert forms_in(frame, result).total() >= 20


@pytest.mark.usefixtures("public")
def test_every_limit_is_true_on_hypothyroid():
    frame, labels = labelled("mixed/hypothyroid", ["diagnosis"])
    normal = pl.DataFrame(frame[~labels].to_dict("list"), strict=False).fill_nan(None)
    reasons = sapwood.Explainer(frame[~labels]).why(frame[labels])
    assert sum(len(recount(reason, normal)) for reason in reasons) > 50


@given(st.floats(-1e300, 1e300), st.floats(0, 1e-2), st.booleans())
def test_a_rounded_limit_holds_and_stops_short_of_the_bound(value, gap, up):
    value = float(f"{value:.15g}")
    bound = value + (gap if up else -gap) * abs(value) / 2**10
    bounds = [Condition("x", ">" if up else "<", bound)]
    shown = float(limit_text(value, bounds, up=up))
    assert value <= shown <= bound if up else bound <= shown <= value
