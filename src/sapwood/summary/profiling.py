"""What is saved with rules about the data that they were found on."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from sapwood.base.table import TIME_KINDS
from sapwood.engines.population import Population, Sample
from sapwood.features.clock import minutes_of
from sapwood.prepare.study import Study
from sapwood.rules.condition import Condition
from sapwood.rules.evaluate import all_hold
from sapwood.rules.profile import profile_of
from sapwood.rules.rule import PlainRule, conditions_in, windows_in, with_export_facts
from sapwood.rules.rule_set import PlainRuleSet, by_column, on_raw_columns
from sapwood.schema.clock import find_clock
from sapwood.stats.evidence import burst_size
from sapwood.summary.alerting import with_alert_rates
from sapwood.summary.export_facts import export_facts


def ready_to_save(found: PlainRuleSet, study: Study) -> PlainRuleSet:
    """With all that new data and the exports must know of the study's rows."""
    allow = found.origin.is_allow_list
    rules = [
        with_export_facts(rule, export_facts(rule, study.population, study.episodes, allow=allow))
        for rule in found.rules
    ]
    origin = found.origin.with_names_taken(study.kinds)
    found = replace(found, rules=rules, origin=origin)
    duties = study.schema.who_and_when
    clock = duties.clock.name if duties.clock and duties.clock.column.kind in TIME_KINDS else None
    found = with_profile(found, study.population, study.request.aside, clock)
    return with_alert_rates(found, study.population, duties.entity, duties.clock)


def with_profile(
    found: PlainRuleSet, population: Population, aside: Iterable[str] = (), clock: str | None = None
) -> PlainRuleSet:
    """From the sample that the search already has, so that it takes no pass over the rows."""
    rows = population.with_windows(windows_in(found.rules))
    sample, used = rows.sample(), by_column(on_raw_columns(conditions_in(found.rules)))
    clocks = [window.time.name for window in windows_in(found.rules)]
    cells = sample.table.cells
    clock = clocks[0] if clocks else clock or find_clock(sample.table, used)
    origin = replace(
        found.origin,
        profiles={name: profile_of(cells[name], sample.weights, used[name]) for name in used},
        ignored=frozenset(aside),
        clock=clock,
        rows=rows_to_draw(found.rules, rows),
        bursts={} if clock is None else _bursts(found.rules, sample, clock),
    )
    return replace(found, origin=origin)


def rows_to_draw(rules: Sequence[PlainRule], rows: Population) -> Population | None:
    """Keep only the rules' own columns, so that a result does not hold the whole table."""
    conditions = conditions_in(rules)
    names = by_column([*on_raw_columns(conditions), *conditions])
    return rows.only(names) if names else None


def _bursts(
    rules: Sequence[PlainRule], sample: Sample, clock: str
) -> dict[tuple[Condition, ...], float]:
    """Of each rule's anomalies. Its false alarms are too thinly sampled to tell."""
    minutes = minutes_of(sample.table.cells[clock]).rank("dense").fill_null(0).to_numpy()
    odd = sample.table.select(by_column(conditions_in(rules))).take(sample.flags)
    rows = np.bincount(minutes, sample.weights)[1:].astype(float)
    sizes = {}
    for rule in rules:
        weights = sample.weights[sample.flags] * all_hold(rule.conditions, odd)
        hits = np.bincount(minutes[sample.flags], weights, len(rows) + 1)[1:].astype(float)
        sizes[rule.conditions] = round(burst_size(hits, rows, hits.sum() / max(rows.sum(), 1)), 1)
    return sizes
