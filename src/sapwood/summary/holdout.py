"""Which folds to hold out, and how the rules found without them do there."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from sapwood.engines.population import Sample
from sapwood.features.feature import Tie
from sapwood.rules.condition import tested_columns
from sapwood.rules.evaluate import all_hold
from sapwood.rules.measures import HeldOut
from sapwood.rules.rule import PlainRule
from sapwood.summary.evidence import evidence
from sapwood.summary.grid import Grid
from sapwood.summary.objective import FEWEST_ANOMALIES
from sapwood.summary.units import FOLDS, Units

AMPLE = 100  # independent anomalies held out; further folds would sharpen the figures little
_SIGNIFICANT = 1.35  # nats: 5%, one-sided


class Trial(NamedTuple):
    figures: HeldOut
    beats_chance: bool


def folds_to_test(units: Units, sample: Sample) -> list[int]:
    flags, chosen, held = sample.flags, [], 0.0
    for fold in range(FOLDS):
        inside = units.folds == fold
        if held < AMPLE and (inside & flags).any() and (~inside & flags).any():
            chosen.append(fold)
            held += np.sum(
                inside & flags if units.shares is None else (inside & flags) * units.shares
            )
    tested = np.count_nonzero(np.isin(units.folds, chosen) & flags)
    enough = flags.sum() >= FEWEST_ANOMALIES and tested >= FEWEST_ANOMALIES // 2
    return chosen if enough and (~flags).sum() >= FOLDS else []


def trial(
    found: Mapping[int, Sequence[PlainRule]], units: Units, sample: Sample, grid: Grid
) -> Trial:
    """`found` holds the rules that were found without each fold."""
    dates = {f.names for f in grid.features if f.tied_to == Tie.DATES and f.term == "column"}
    matched, held = np.zeros_like(grid.odd), np.isin(units.folds, list(found))
    for fold, rules in found.items():
        for rule in rules:
            own = [c for c in rule.conditions if c.term == "column" and tested_columns(c) in dates]
            # The next file lies after every date that a rule names.
            dated = [c for c in own if c.op[0] in "<>"] if units.by == "time" else []
            if not any(condition.op[0] == "<" for condition in dated):
                rest = [c for c in rule.conditions if c not in dated]
                matched |= all_hold(rest, sample.table) & (units.folds == fold)
    inside, outside = (grid.total(held & rows) for rows in (matched, ~matched))
    hits, anomalies = float(inside.hits), float(inside.hits + outside.hits)
    precision = hits / float(hits + inside.alarms) if hits else 0.0
    figures = HeldOut(precision, hits / anomalies, round(anomalies), units.by)
    return Trial(figures, evidence(inside, outside, dependence=1.0) > _SIGNIFICANT)
