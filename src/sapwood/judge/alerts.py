"""What rules raise on rows held out, counted in alerts: one for each entity and day."""

import numpy as np

from sapwood.engines.population import any_match
from sapwood.features.clock import days_spanned
from sapwood.judge.entries import Entry
from sapwood.rules.measures import AlertCounts
from sapwood.stats.alerts import alert_numbers


def held_out_alerts(entry: Entry) -> AlertCounts | None:
    """Count the alerts that each fold's rules raise on the rows that test it.

    None where there is no entity, or where the false alarms are too many to fetch.
    """
    study, sample = entry.study, entry.sample
    entity, clock = study.schema.who_and_when.entity, study.schema.who_and_when.clock
    if not (entity and clock):
        return None
    # A sample stands for the false alarms' number, but not for how many alerts they are in.
    alarms = study.population.false_alarms([r for rules in entry.folds_rules for r in rules])
    if np.any(alarms.weights > 1):
        return None
    rows = sample.take(sample.flags).plus(alarms)
    tested, matched = np.zeros((2, len(rows.flags)), dtype=bool)
    for rules, fold in zip(entry.folds_rules, entry.plan.folds(rows), strict=True):
        tested |= fold.tested
        matched |= any_match(rules, rows.table) & fold.tested
    share = np.average(entry.tested[~sample.flags], weights=sample.weights[~sample.flags])
    alerts = alert_numbers(rows.table, entity, clock)
    return AlertCounts(
        entity.name,
        incidents=len(np.unique(alerts[rows.flags & tested])),
        caught=len(np.unique(alerts[rows.flags & matched])),
        false=len(np.setdiff1d(alerts[matched], alerts[rows.flags])),
        days=float(share) * days_spanned(sample.table.cells[clock.name]),
    )
