"""Names the whole of a slice that fails more often than the other rows, but not always.

A slice is the rows with one value in each of a few columns. The F score leaves out any part of it
whose rate is under half the score, however far above the usual rate that part still is. The
likelihood ratio of two rates, one inside and one outside, keeps the slice whole.
"""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
import polars as pl

from sapwood.base.arrays import Bools, Floats, Ints
from sapwood.base.options import as_names
from sapwood.engines.population import Sample, any_match
from sapwood.features.feature import Encoding, Feature, fit_encodings
from sapwood.features.thresholds import condition_on
from sapwood.rules.condition import Condition
from sapwood.rules.rule import PlainRule
from sapwood.search.space import SearchSpace
from sapwood.stats.evidence import log_likelihood_ratio

_NEARLY_ALWAYS = 0.9  # rules this precise describe anomalies, not a rate
_MOST_CONDITIONS = 3
_MOST_COLUMNS = 8  # those with the best slices of their own are combined
_MOST_LEVELS = 20  # of a whole number that may be a setting, such as a bitrate
_KEPT = 0.9  # of the evidence, for each condition; a further one must add a ninth
_LEAST_KEPT = 0.6


class Excess(NamedTuple):
    """A slice's anomalies beyond those that it would have at the other rows' rate."""

    rate: float
    others_rate: float
    anomalies: float
    share: float  # of all the anomalies


class _Dimension(NamedTuple):
    encoding: Encoding
    values: Floats  # NaN is missing
    codes: Ints  # each row's place among the values


def with_whole_slice(
    rules: Sequence[PlainRule], sample: Sample, space: SearchSpace
) -> list[PlainRule]:
    """The likeliest slice takes the place of the rules that lie in it, if it says about as much.

    A caller who asks for a precision, or weighs it against recall, gets the rules that do that.
    """
    options = space.options
    if options["min_precision"] is not None or options["beta"] != 1 or space.seeds:
        return list(rules)
    features = _slicing_features(sample, space)
    odd = sample.weights * sample.flags
    rows = {r: any_match([r], sample.table) for r in rules if _is_on(r, features)}
    vague = [r for r in rows if odd[rows[r]].sum() < _NEARLY_ALWAYS * sample.weights[rows[r]].sum()]
    named = {name for rule in vague for name in rule.columns}
    features = [f for f in features if not f.tied_to or f.names[0] in named]
    if not vague or not (whole := _likeliest(features, sample, space)):
        return list(rules)
    inside = any_match([whole], sample.table)
    parts = [r for r in vague if _overlap(odd * rows[r], odd * inside) > 1 / 2]
    others = [rule for rule in rules if rule not in parts]
    saved = sum(_length(c) for rule in parts for c in rule.conditions) - len(whole.conditions)
    # Judged on the rows that the other rules leave, or a large rule would hide a small one's loss.
    left = sample._replace(weights=sample.weights * ~any_match(others, sample.table))
    before, after = _evidence_for(any_match(parts, sample.table), left), _evidence_for(inside, left)
    if not parts or whole in others or after <= before * max(_KEPT**saved, _LEAST_KEPT):
        return list(rules)
    larger = sum(odd[any_match([r], sample.table)].sum() > odd[inside].sum() for r in others)
    return [*others[:larger], whole, *others[larger:]]


def excess_of(rule: PlainRule) -> Excess | None:
    """From the counts of a rule that is a slice, and that fails more often but not always."""
    stats = rule.stats
    is_slice = all(c.op == "in" and c.term == "column" and not c.value[1:] for c in rule.conditions)
    if not (is_slice and stats and stats.lift > 1 and stats.precision < _NEARLY_ALWAYS):
        return None
    others = (stats.total_anomalies - stats.anomalies) / (stats.total_rows - stats.matched)
    excess = stats.anomalies - others * stats.matched
    return Excess(stats.precision, others, excess, excess / stats.total_anomalies)


def _slicing_features(sample: Sample, space: SearchSpace) -> list[Feature]:
    """The columns of categories, and those of a few whole numbers."""

    def has_levels(values: pl.Series) -> bool:
        few = all(some.n_unique() <= _MOST_LEVELS for some in (values.head(200), values))
        return few and (values == values.round()).all()

    amounts = as_names(space.options["numeric"])
    whole_columns = (f for f in space.features if f.term == "column" and not f.op)
    return [
        f
        for f in whole_columns
        if (f.categorical and not f.sentinels)
        or (f.is_plain_number and f.names[0] not in amounts and has_levels(f.values(sample.table)))
    ]


def _is_on(rule: PlainRule, features: Sequence[Feature]) -> bool:
    names = {feature.names for feature in features}
    return all(c.term == "column" and c.columns in names for c in rule.conditions)


def _overlap(one: Floats, other: Floats) -> float:
    """The share of the smaller's anomalies that the other has too."""
    return float(np.minimum(one, other).sum() / max(min(one.sum(), other.sum()), 1))


def _length(condition: Condition) -> int:
    """A list of values, or an exception, is more to read than one value."""
    return 1 + (condition.op == "not in" or (condition.op == "in" and len(condition.value) > 1))


def _likeliest(features: Sequence[Feature], sample: Sample, space: SearchSpace) -> PlainRule | None:
    """The slice with the most evidence for its number of conditions."""
    encodings = fit_encodings(list({f.names: f for f in features}.values()), sample.table)
    dimensions = [
        _Dimension(encoding, *np.unique(encoding.encode(sample.table), return_inverse=True))
        for encoding in encodings
    ]
    ranked = sorted(dimensions, key=lambda one: -_best_cell([one], sample)[0])
    most, best = 0.0, None
    for size in range(1, min(_MOST_CONDITIONS, space.options["max_conditions"]) + 1):
        for some in combinations(ranked[:_MOST_COLUMNS], size):
            evidence, row = _best_cell(some, sample)
            if evidence * _KEPT**size > most:
                conditions = [
                    condition_on(encoding.feature, "in", [encoding.decode(values[codes[row]])])
                    for encoding, values, codes in some
                ]
                if all(map(space.may_quote, conditions)):
                    most, best = (
                        evidence * _KEPT**size,
                        PlainRule(sorted(conditions, key=lambda c: c.columns)),
                    )
    return best


def _best_cell(dimensions: Sequence[_Dimension], sample: Sample) -> tuple[float, int]:
    """The most evidence that one combination of values has, and a row with those values."""
    cells, present = np.zeros(len(sample.flags), dtype=np.int64), np.ones_like(sample.flags)
    for _, values, codes in dimensions:
        cells = cells * len(values) + codes
        present &= ~np.isnan(values)[codes]
        if cells.max() >= len(cells):
            cells = np.unique(cells, return_inverse=True)[1]
    weights = sample.weights * present
    odd, rows = (np.bincount(cells, w).astype(float) for w in (weights * sample.flags, weights))
    evidence = _evidence(odd, rows, sample)
    return float(evidence.max()), int(np.argmax(cells == evidence.argmax()))


def _evidence_for(rows: Bools, sample: Sample) -> float:
    odd, matched = sample.weights[rows & sample.flags].sum(), sample.weights[rows].sum()
    return float(_evidence(np.array(odd), np.array(matched), sample))


def _evidence(odd: Floats, rows: Floats, sample: Sample) -> Floats:
    """The log-likelihood ratio of two rates to one. It is negative where these rows' is lower."""
    anomalies, total = sample.anomalies, max(sample.weights.sum(), 1)
    outside = log_likelihood_ratio(anomalies - odd, total - rows, anomalies / total)
    return log_likelihood_ratio(odd, rows, anomalies / total) - outside
