"""Looks in the data for what the exports must know of a rule."""

from dataclasses import replace

import numpy as np
import polars as pl

from sapwood.base.table import Table
from sapwood.engines.population import Population, Sample
from sapwood.export.backends import meets_padding
from sapwood.export.correlations import event_conditions
from sapwood.prepare.episodes import Episodes
from sapwood.rules.condition import Condition, fields_read, lower, on_window, window_of, windows_of
from sapwood.rules.evaluate import all_hold
from sapwood.rules.export_facts import ExportFacts
from sapwood.rules.rule import PlainRule
from sapwood.rules.text import fold_case, folded
from sapwood.rules.tree import Field, HasItem, HasText, OneOf, fields_in

_MOST_SPELLINGS = 50
_PATTERNS = {"anywhere": "(?i){}", "start": "(?i)^{}", "end": "(?i){}$"}


def export_facts(
    rule: PlainRule, rows: Population, episodes: Episodes | None, *, allow: bool = False
) -> ExportFacts:
    """From the population's sample, which must hold the rule's columns, the clock and the keys.

    `allow` says that the rule is an allow-list's.
    """
    sample = rows.sample()
    tests = [lower(each) for condition in rule.conditions for each in event_conditions(condition)]
    listed = (test.value for test in tests if isinstance(test, OneOf | HasItem))
    names = dict.fromkeys(value.name for value in listed if isinstance(value, Field))
    cased = [name for name in names if _is_cased(sample.table.cells[name])]
    if allow and not _hides_by_case(rule, sample):
        cased = []
    padded = {field.name for field in fields_read(*rule.conditions) if field.column.source.padded}
    padded -= {fields_in(test.value)[0].name for test in tests if meets_padding(test)}
    return ExportFacts(
        _spellings([test for test in tests if isinstance(test, HasText)], sample.table),
        tuple(cased),
        tuple(sorted(padded)),
        *_episodes_and_misses(rule, rows, episodes),
    )


def _hides_by_case(rule: PlainRule, sample: Sample) -> bool:
    """Whether the rule would match further anomalies if its lists of values ignored case."""
    anomalies = sample.table.take(sample.flags)
    loosely = np.ones(anomalies.height, dtype=bool)
    for condition in rule.conditions:
        if condition.op == "in" and condition.kind == "text" and condition.term == "column":
            cells = fold_case(anomalies.cells[condition.columns[0]])
            loosely &= cells.is_in(folded(condition.value)).fill_null(False).to_numpy()
        else:
            loosely &= all_hold([condition], anomalies)
    return bool(np.any(loosely & ~all_hold(rule.conditions, anomalies)))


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
    rule: PlainRule, rows: Population, episodes: Episodes | None
) -> tuple[int, int]:
    """The episodes that the rule catches, and how many of them it would miss with buckets."""
    bucketed = tuple(map(_in_buckets, rule.conditions))
    windows = windows_of(*bucketed)
    if (
        episodes is None
        or bucketed == rule.conditions
        or not all(window.fixed for window in windows)
    ):
        return 0, 0
    sample = rows.with_windows(list(dict.fromkeys(windows))).sample()
    anomalies = sample.table.take(sample.flags)
    ids = episodes.of(sample.take(sample.flags))
    caught, in_buckets = (
        np.unique(ids[all_hold(c, anomalies)]) for c in (rule.conditions, bucketed)
    )
    return len(caught), len(np.setdiff1d(caught, in_buckets))


def _in_buckets(condition: Condition) -> Condition:
    window = window_of(condition)
    if not window or not window.statistic.is_count:
        return condition
    return on_window(replace(window, fixed=True), condition.op, condition.value)
