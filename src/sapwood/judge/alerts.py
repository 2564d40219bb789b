"""What rules would raise, counted in alerts. An alert is one entity's rows on one day."""

from collections.abc import Sequence

import numpy as np

from sapwood.base.arrays import Bools
from sapwood.engines.population import Sample, any_match
from sapwood.features.clock import seconds_of
from sapwood.judge.entries import Entry
from sapwood.prepare.episodes import MOST_GATHERED
from sapwood.prepare.study import Study
from sapwood.rules.condition import tested_columns
from sapwood.rules.measures import AlertCounts
from sapwood.rules.rule import PlainRule, conditions_in
from sapwood.stats.alerts import alert_numbers

_DAY = 86_400


def fitted_alerts(rules: Sequence[PlainRule], study: Study) -> AlertCounts | None:
    """Count the alerts on all the study's rows. None where it has no entity to count them by."""
    found = study.schema.who_and_when
    if not (rules and found.entity and found.clock):
        return None
    names = [found.clock.name, found.entity.name, *tested_columns(*conditions_in(rules))]
    odd = study.population.anomaly_columns(list(dict.fromkeys(names)), MOST_GATHERED)
    alarms = study.population.false_alarms(rules)
    rows = odd.plus(alarms._replace(table=alarms.table.select(odd.table.cells)))
    return _counted(rows, any_match(rules, rows.table), np.ones_like(rows.flags), study, 1.0)


def held_out_alerts(entry: Entry) -> AlertCounts | None:
    """Count the alerts that each fold's rules raise on the rows that test it."""
    study, sample = entry.study, entry.sample
    if study.schema.who_and_when.entity is None:
        return None
    # The sample stands for the false alarms' number, but not for how many alerts they are in.
    alarms = study.population.false_alarms([r for rules in entry.folds_rules for r in rules])
    rows = sample.take(sample.flags).plus(alarms)
    tested, matched = np.zeros((2, len(rows.flags)), dtype=bool)
    for rules, fold in zip(entry.folds_rules, entry.plan.folds(rows), strict=True):
        tested |= fold.tested
        matched |= any_match(rules, rows.table) & fold.tested
    share = np.average(entry.tested[~sample.flags], weights=sample.weights[~sample.flags])
    return _counted(rows, matched, tested, study, float(share))


def _counted(
    rows: Sample, matched: Bools, tested: Bools, study: Study, share: float
) -> AlertCounts:
    """`rows` are anomalies and false alarms. The tested ones lie among that `share` of all rows."""
    entity, clock = study.schema.who_and_when.entity, study.schema.who_and_when.clock
    assert entity
    assert clock
    alerts = alert_numbers(rows.table, entity, clock)
    seconds = seconds_of(study.population.sample().table.cells[clock.name])
    return AlertCounts(
        entity.name,
        incidents=len(np.unique(alerts[rows.flags & tested])),
        caught=len(np.unique(alerts[rows.flags & matched])),
        false=len(np.setdiff1d(alerts[matched], alerts[rows.flags])),
        days=share * float(np.nanmax(seconds) - np.nanmin(seconds)) / _DAY,
    )
