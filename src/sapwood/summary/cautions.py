"""Why a rule that fits these rows may not fit the next ones."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from sapwood.base.arrays import Bools
from sapwood.base.table import TICKS_PER_SECOND
from sapwood.base.words import counted, exact, printable, shorten
from sapwood.features.feature import Encoding, Tie
from sapwood.rules.addresses import PRIVATE_NETWORKS
from sapwood.rules.condition import Condition, tested_columns
from sapwood.rules.evaluate import all_hold
from sapwood.rules.rule import PlainRule
from sapwood.summary.space import SearchSpace
from sapwood.summary.summarize import Searched

_FEW = 10  # anomalies
_BURST = 0.02  # of the table's span of time
_DURATIONS = (("day", 86_400), ("hour", 3_600), ("minute", 60), ("second", 1))
_TIES = {
    Tie.DATES: "tied to these dates in {}",
    Tie.ADDRESSES: "tied to these addresses in {}",
    Tie.PORTS: "tied to {}, an ephemeral port",
    Tie.VALUES: "tied to these values of {}",
}


def with_cautions(
    rules: Sequence[PlainRule], searched: Searched, space: SearchSpace
) -> list[PlainRule]:
    return [
        replace(rule, cautions=tuple(map(printable, _cautions(rule, searched, space))))
        for rule in rules
    ]


def _cautions(rule: PlainRule, searched: Searched, space: SearchSpace) -> Iterator[str]:
    sample, units = searched.sample, searched.units
    hits = all_hold(rule.conditions, sample.table) & sample.flags
    count = rule.stats.anomalies if rule.stats else 0
    if 0 < count < _FEW:
        yield f"rests on {counted(count, 'row')}"
    elif units.by == "duplicates" and 0 < (distinct := len(np.unique(units.ids[hits]))) < _FEW:
        yield f"rests on copies of {counted(distinct, 'row')}"
    ties = dict.fromkeys(filter(None, (_tie(c, searched) for c in rule.conditions)))
    if hits.sum() > 1:
        if (group := space.options["group"]) and len(np.unique(units.ids[hits])) == 1:
            value = sample.table.cells[group].filter(hits)[0]
            named = "is missing" if value is None else f"= {shorten(exact(value), 40)}"
            yield f"all its anomalies are in one group, {group} {named}"
        if not any("dates" in tie for tie in ties):
            yield from _burst(hits, searched, space)
    yield from ties


def _tie(condition: Condition, searched: Searched) -> str | None:
    if condition.value is None or condition.value == PRIVATE_NETWORKS:
        return None
    op = condition.op.removeprefix("not ")
    for feature in searched.grid.features:
        own = feature.op or ("in" if feature.categorical else op * (op[0] in "<>"))
        if (feature.term, feature.names, own) == (condition.term, tested_columns(condition), op):
            return _TIES[feature.tied_to].format(feature) if feature.tied_to in _TIES else None
    return None


def _burst(hits: Bools, searched: Searched, space: SearchSpace) -> Iterator[str]:
    sample, units = searched.sample, searched.units
    one_burst = units.by == "time" and len(np.unique(units.ids[hits])) == 1
    kind = space.clock.columns[0].kind if space.clock else "number"
    if space.clock is None or kind == "number":
        yield from ["all its anomalies fall in one burst"] * one_burst
        return
    ticks = Encoding.fit(space.clock, sample.table).encode(sample.table)
    seconds = ticks / TICKS_PER_SECOND.get(kind, 1e6)
    if not np.isfinite(span := np.ptp(seconds[hits])):
        return
    brief = hits.sum() > 2 and span < _BURST * (np.nanmax(seconds) - np.nanmin(seconds))
    if one_burst or brief:
        unit, size = next((d for d in _DURATIONS if span >= 2 * d[1]), _DURATIONS[-1])
        length = f"{span / size:,.0f}-{unit} " if span >= 1 else ""
        yield f"all its anomalies fall in one {length}burst"
