"""Why a rule that fits these rows may not fit the next ones."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from sapwood.base.arrays import Bools
from sapwood.base.notes import Note, NoteTemplate, Severity
from sapwood.base.words import exact, printable, shorten
from sapwood.features.clock import duration, seconds_of
from sapwood.features.feature import Feature, Tie
from sapwood.rules.addresses import PRIVATE_NETWORKS
from sapwood.rules.condition import Condition, tested_columns
from sapwood.rules.evaluate import all_hold
from sapwood.rules.measures import Unit
from sapwood.rules.rule import PlainRule
from sapwood.search.space import SearchSpace
from sapwood.summary.summarize import Searched

_FEW = 10  # anomalies
_BRIEF = 0.02  # of the table's span of time

FEW_ROWS = NoteTemplate(Severity.WARNING, "rests on {count:#row}")
FEW_DISTINCT_ROWS = NoteTemplate(Severity.WARNING, "rests on duplicates of {count:#row}")
ONE_GROUP = NoteTemplate(Severity.WARNING, "all its anomalies are in one group, {key} = {value}")
ONE_MISSING_GROUP = NoteTemplate(
    Severity.WARNING, "all its anomalies are in one group, {key} is missing"
)
ONE_BURST = NoteTemplate(Severity.WARNING, "all its anomalies fall in one burst")
ONE_TIMED_BURST = NoteTemplate(
    Severity.WARNING, "all its anomalies fall in one {length:,}-{unit} burst"
)
TIED = {
    Tie.DATES: NoteTemplate(Severity.WARNING, "tied to these dates in {feature}"),
    Tie.ADDRESSES: NoteTemplate(Severity.WARNING, "tied to these addresses in {feature}"),
    Tie.PORTS: NoteTemplate(Severity.WARNING, "tied to {feature}, an ephemeral port"),
    Tie.VALUES: NoteTemplate(Severity.WARNING, "tied to these values of {feature}"),
    Tie.GROWTH: NoteTemplate(
        Severity.WARNING, "tied to these values of {feature}, which only grows"
    ),
    Tie.TIMES: NoteTemplate(
        Severity.WARNING, "tied to these values of {feature}, which has not recurred often enough"
    ),
}


def with_cautions(
    rules: Sequence[PlainRule], searched: Searched, space: SearchSpace
) -> list[PlainRule]:
    def worded(rule: PlainRule) -> tuple[str, ...]:
        return tuple(dict.fromkeys(printable(str(c)) for c in _cautions(rule, searched, space)))

    return [replace(rule, cautions=worded(rule)) for rule in rules]


def _cautions(rule: PlainRule, searched: Searched, space: SearchSpace) -> Iterator[Note]:
    sample, grid, units = searched
    hits = all_hold(rule.conditions, sample.table) & sample.flags
    count, distinct = rule.stats.anomalies if rule.stats else 0, units.among(hits, sample)
    features = filter(None, (feature_of(c, grid.features) for c in rule.conditions))
    # An hour or a weekday of the clock has come round, or no rule would have been offered it.
    tied = [f for f in features if f.tied_to and (f.tied_to != Tie.TIMES or f.term == "column")]
    if 0 < count < _FEW:
        yield FEW_ROWS(count=count)
    elif units.by == Unit.DUPLICATES and 0 < distinct < _FEW:
        yield FEW_DISTINCT_ROWS(count=distinct)
    if hits.sum() > 1:
        is_lasting = distinct == 1 and units.by != Unit.DUPLICATES and bool(units.columns)
        burst = _burst(hits, searched, space, one_episode=distinct == 1 and units.are_incidents)
        if is_lasting and (units.by == Unit.GROUP or burst is None):
            yield from _one_group(units.columns[0], hits, searched, tied)
        if burst and all(feature.tied_to != Tie.DATES for feature in tied):
            yield burst
    yield from (TIED[f.tied_to](feature=str(f)) for f in tied if f.tied_to)


def feature_of(condition: Condition, features: Sequence[Feature]) -> Feature | None:
    """The feature that it tests. None for gaps and private networks, which tie it to nothing."""
    if condition.value is None or condition.value == PRIVATE_NETWORKS:
        return None
    op = condition.op.removeprefix("not ")
    for feature in features:
        offered = feature.op or ("in" if feature.categorical else op * (op[0] in "<>"))
        if (feature.term, feature.names, offered) == (
            condition.term,
            tested_columns(condition),
            op,
        ):
            return feature
    return None


def _one_group(key: str, hits: Bools, searched: Searched, tied: list[Feature]) -> Iterator[Note]:
    if all(feature.names != (key,) for feature in tied):
        value = searched.sample.table.cells[key].filter(hits)[0]
        yield (
            ONE_MISSING_GROUP(key=key)
            if value is None
            else ONE_GROUP(key=key, value=shorten(exact(value), 40))
        )


def _burst(
    hits: Bools, searched: Searched, space: SearchSpace, *, one_episode: bool
) -> Note | None:
    clock = space.who_and_when.clock
    if clock is None or space.who_and_when.in_steps:
        return ONE_BURST() if one_episode else None
    seconds = seconds_of(searched.sample.table.cells[clock.name])
    if np.isnan(span := float(np.ptp(seconds[hits]))):
        return None
    whole_span = np.nanmax(seconds) - np.nanmin(seconds)
    is_brief = hits.sum() > 2 and span < _BRIEF * whole_span
    is_lasting = bool(searched.units.columns) and span > whole_span / 2
    if is_lasting or not (one_episode or is_brief):
        return None
    length, unit = duration(span)
    return ONE_TIMED_BURST(length=length, unit=unit) if span >= 1 else ONE_BURST()
