"""Filters for counts, so that a term counts only the rows that matter, such as failed logins."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sapwood.base.arrays import Bools
from sapwood.derive.window_order import OrderedRows, value_codes
from sapwood.engines.population import Sample
from sapwood.features.feature import Encoding, Feature
from sapwood.features.thresholds import condition_on
from sapwood.prepare.study import Study
from sapwood.rules.condition import Condition, window_of
from sapwood.rules.evaluate import all_hold
from sapwood.rules.rule import PlainRule
from sapwood.rules.tests import Bound
from sapwood.rules.tree import Field
from sapwood.rules.window import Window
from sapwood.schema.facts import NEARLY_ALL
from sapwood.stats.evidence import evidence_between

_OF_RULES = 4  # conditions
_RUN_UP = 10  # of an entity's rows before an anomaly
_FEW_VALUES = 100  # a category with more has none that is common enough to count


def filtered_windows(
    windows: Sequence[Window], rules: Sequence[PlainRule], sample: Sample, study: Study
) -> list[Window]:
    """Give the counts per the entity of alerts again, with each filter that is worth trying.

    Those are the general rules' first conditions, for what is only odd when it comes often, and
    the value that leads up to anomalies, for what is only odd after something else. All are tests
    of features, so none reads the label or a flag's columns.
    """
    entity = study.schema.who_and_when.entity
    counts = [w for w in windows if w.statistic.is_count and entity and w.per == entity]
    if not counts:
        return []
    own = [c for rule in rules for c in rule.conditions if _can_filter(c, rule, sample)]
    filters = [*own[:_OF_RULES], *_run_up(counts[0], sample, study)]
    return [replace(count, where=(each,)) for each in dict.fromkeys(filters) for count in counts]


def _can_filter(condition: Condition, rule: PlainRule, sample: Sample) -> bool:
    """Test whether one of a rule's conditions is worth trying by itself, as a count's filter."""
    # A bound that was placed to suit a rule's other conditions means nothing without them.
    if condition.op in Bound.ops and len(rule.conditions) > 1:
        return False
    if window_of(condition):  # the built-in detector may have brought terms
        return False
    # A count of nearly all rows only repeats the plain count, and would win on a few by luck.
    return bool(all_hold([condition], sample.table).mean() < NEARLY_ALL)


def _run_up(count: Window, sample: Sample, study: Study) -> list[Condition]:
    """Find the value of a category that is most enriched in the rows just before an anomaly."""
    assert count.per
    is_before = _rows_before_anomalies(count.per, count.time, sample)
    categories = [f for f in study.features if f.categorical and not (f.tied_to or f.window)]
    # Another column would as soon give the attacker's client, which is there before and after.
    event_type = study.schema.who_and_when.event_type
    types = [f for f in categories if event_type and f.names == (event_type.name,)]
    enriched = [_most_enriched(f, is_before, sample, study) for f in types or categories]
    return max(enriched, key=lambda found: found[0], default=(0.0, []))[1]


def _most_enriched(
    feature: Feature, among: Bools, sample: Sample, study: Study
) -> tuple[float, list[Condition]]:
    """Give the evidence for a category's most enriched value among these rows, and its test."""
    encoding = Encoding.fit(feature, sample.table)
    if encoding.categories is None or not 1 < encoding.size <= _FEW_VALUES:
        return 0.0, []
    codes = np.nan_to_num(encoding.encode(sample.table), nan=encoding.size).astype(np.int64)
    inside, outside = (np.bincount(codes, rows, encoding.size + 1) for rows in (among, ~among))
    evidence = evidence_between(inside, inside.sum(), outside, outside.sum())[:-1]
    evidence[~study.guard.may_quote(feature.names[0], encoding.categories)] = 0
    value = encoding.decode(int(evidence.argmax()))
    return evidence.max(), [condition_on(feature, "in", [value])] if evidence.max() > 0 else []


def _rows_before_anomalies(key: Field, clock: Field, sample: Sample) -> Bools:
    entities = value_codes(key, sample.table)
    order = OrderedRows.by_time(clock, sample.table).split_by(entities).rows
    entities, odd = entities[order], sample.flags[order]
    is_before = np.zeros_like(sample.flags)
    for lag in range(1, _RUN_UP + 1):
        is_before[order[:-lag]] |= odd[lag:] & (entities[lag:] == entities[:-lag])
    return is_before & ~sample.flags
