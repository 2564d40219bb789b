"""Why a rule that fits these rows may not fit the next ones."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from sapwood.base.arrays import Bools
from sapwood.base.notes import Note, NoteTemplate, Severity
from sapwood.base.words import exact, printable, shorten
from sapwood.features.clock import duration, seconds_of
from sapwood.features.feature import Tie
from sapwood.judge.entries import Entry
from sapwood.rules.evaluate import all_hold
from sapwood.rules.measures import Unit
from sapwood.rules.rule import PlainRule

_FEW = 10  # anomalies
_BRIEF = 0.02  # of the table's span of time


_caution = partial(NoteTemplate, Severity.WARNING)

FEW_ROWS = _caution("too few anomalies to be sure of")
FEW_DISTINCT_ROWS = _caution("its anomalies are copies of {count:#row}")
ONE_GROUP = _caution("seen only where {key} {test}")
ONE_BURST = _caution("seen in only one burst")
ONE_TIMED_BURST = _caution("seen in only one {length} burst")
TIED = {
    Tie.DATES: _caution("holds only for these dates in {feature}"),
    Tie.ADDRESSES: _caution("the addresses in {feature} may change"),
    Tie.PORTS: _caution("{feature} is a short-lived port, and will change"),
    Tie.VALUES: _caution("these values of {feature} may not come again"),
    Tie.SOURCES: _caution("the domains in {feature} may change"),
    Tie.GROWTH: _caution("{feature} only grows, so these values will not come again"),
    Tie.TIMES: _caution("{feature} may only stand in for a few dates"),
}


def with_cautions(rules: Sequence[PlainRule], entry: Entry) -> list[PlainRule]:
    def worded(rule: PlainRule) -> tuple[str, ...]:
        return tuple(dict.fromkeys(printable(str(caution)) for caution in _cautions(rule, entry)))

    return [replace(rule, cautions=worded(rule)) for rule in rules]


def _cautions(rule: PlainRule, entry: Entry) -> Iterator[Note]:
    sample, units = entry.sample, entry.plan.units
    hits = all_hold(rule.conditions, sample.table) & sample.flags
    count, distinct = rule.stats.anomalies if rule.stats else 0, units.among(hits, sample)
    tied = entry.grid.tied_features(rule)
    if 0 < count < _FEW:
        yield FEW_ROWS()
    elif units.by == Unit.DUPLICATES:
        yield from [FEW_DISTINCT_ROWS(count=distinct)] if 0 < distinct < _FEW else []
    # A rule that names its entity or its dates says so itself.
    if hits.sum() > 1 and not tied:
        yield from _one_place(hits, entry, in_one_unit=distinct == 1)
    for feature in tied:
        assert feature.tied_to
        yield TIED[feature.tied_to](feature=str(feature))


def _one_place(hits: Bools, entry: Entry, *, in_one_unit: bool) -> Iterator[Note]:
    """Say so if all of a rule's anomalies lie in one short burst, or are of one entity."""
    units, who_and_when = entry.plan.units, entry.study.schema.who_and_when
    is_one_entity = in_one_unit and units.by != Unit.DUPLICATES and bool(units.columns)
    span, share = math.nan, math.nan
    if who_and_when.clock and not who_and_when.in_steps:
        seconds = seconds_of(entry.sample.table.cells[who_and_when.clock.name])
        span = float(np.ptp(seconds[hits]))
        share = span / max(np.nanmax(seconds) - np.nanmin(seconds), np.spacing(1))
    is_lasting = is_one_entity and share > 1 / 2
    is_episode = in_one_unit and units.are_incidents and not is_lasting
    if is_one_entity and not is_episode:
        key = units.columns[0]
        value = entry.study.guard.shown(key, entry.sample.table.cells[key].filter(hits)[0])
        test = "is missing" if value is None else f"= {shorten(exact(value), 40)}"
        yield ONE_GROUP(key=key, test=test)
    if is_episode or (hits.sum() > 2 and share < _BRIEF):
        yield ONE_TIMED_BURST(length=_length_of(span)) if span >= 1 else ONE_BURST()


def _length_of(seconds: float) -> str:
    return "{:,}-{}".format(*duration(seconds))
