"""Looks in the data for what the exports must know of a rule."""

from dataclasses import replace

import numpy as np
import polars as pl

from sapwood.base.table import Table
from sapwood.engines.population import Population
from sapwood.export.correlations import CORRELATIONS
from sapwood.rules.condition import Condition, lower, on_window, window_of
from sapwood.rules.evaluate import all_hold
from sapwood.rules.export_facts import ExportFacts
from sapwood.rules.rule import PlainRule
from sapwood.rules.tree import Field, HasItem, HasText, OneOf
from sapwood.schema.who_and_when import WhoAndWhen
from sapwood.stats.episodes import find_episodes

_MOST_SPELLINGS = 50
_PATTERNS = {"anywhere": "(?i){}", "start": "(?i)^{}", "end": "(?i){}$"}


def export_facts(rule: PlainRule, population: Population, who_and_when: WhoAndWhen) -> ExportFacts:
    """From the population's sample, which must hold the rule's columns, the clock and the keys."""
    table = population.sample().table
    tests = list(map(lower, rule.conditions))
    listed = (test.value for test in tests if isinstance(test, OneOf | HasItem))
    names = dict.fromkeys(value.name for value in listed if isinstance(value, Field))
    return ExportFacts(
        _spellings([test for test in tests if isinstance(test, HasText)], table),
        tuple(name for name in names if _is_cased(table.cells[name])),
        *_episodes_and_misses(rule, population, who_and_when),
    )


def _spellings(tests: list[HasText], table: Table) -> dict[str, dict[str, tuple[str, ...]]]:
    """Only of the texts that the data spells otherwise than the rule does."""
    found: dict[str, dict[str, tuple[str, ...]]] = {}
    for test in tests:
        assert isinstance(test.value, Field)
        texts = table.cells[test.value.name].drop_nulls().unique()
        for part in test.parts:
            seen = texts.str.extract(f"({_PATTERNS[test.place].format(pl.escape_regex(part))})")
            counts = seen.drop_nulls().alias("text").value_counts()
            ranked = counts.sort("count", "text", descending=[True, False])["text"]
            if (spellings := tuple(ranked.head(_MOST_SPELLINGS))) not in ((), (part,)):
                found.setdefault(test.value.name, {})[part] = spellings
    return found


def _is_cased(values: pl.Series) -> bool:
    if isinstance(values.dtype, pl.List):
        values = values.explode(empty_as_null=True)
    distinct = values.drop_nulls().unique()
    return distinct.dtype == pl.String and distinct.str.to_lowercase().n_unique() < len(distinct)


def _episodes_and_misses(
    rule: PlainRule, population: Population, who_and_when: WhoAndWhen
) -> tuple[int, int]:
    """The episodes that the rule catches, and how many of them it would miss with buckets."""
    bucketed = tuple(map(_in_buckets, rule.conditions))
    windows = list(filter(None, map(window_of, bucketed)))
    if bucketed == rule.conditions or not all(window.fixed for window in windows):
        return 0, 0
    sample = population.with_windows(list(dict.fromkeys(windows))).sample()
    anomalies = sample.table.take(sample.flags)
    ids = find_episodes(anomalies, who_and_when, sample.table, sample.weights).ids
    caught, in_buckets = (
        np.unique(ids[all_hold(c, anomalies)]) for c in (rule.conditions, bucketed)
    )
    return len(caught), len(np.setdiff1d(caught, in_buckets))


def _in_buckets(condition: Condition) -> Condition:
    window = window_of(condition)
    if not window or window.statistic not in CORRELATIONS:
        return condition
    return on_window(replace(window, fixed=True), condition.op, condition.value)
