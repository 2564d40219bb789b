"""What a search may use, and a sample in those terms."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from sapwood.base.options import Options, as_names
from sapwood.engines.population import Sample
from sapwood.features import naming
from sapwood.features.feature import Encoding, Feature, Tie, encode, fit_encodings
from sapwood.features.thresholds import condition_on
from sapwood.features.who_and_when import WhoAndWhen
from sapwood.rules.condition import Condition, tested_columns
from sapwood.rules.rule import PlainRule
from sapwood.rules.tests import Membership
from sapwood.summary.binning import bin_edges, to_codes
from sapwood.summary.codes import acts_as_code
from sapwood.summary.grid import Grid, row_counts
from sapwood.summary.items import vocabulary

_MOST_FEATURES = 256
_MANY_CODES = 100


@dataclass(frozen=True)
class SearchSpace:
    features: Sequence[Feature]
    columns: Sequence[str]  # all of the table's
    options: Options
    clock: Feature | None = None
    seeds: Sequence[PlainRule] = ()  # rules to start from, in place of saplings
    allows: Callable[[Condition], bool] = lambda _: True
    overfits: bool = False  # its rules fell short of `min_precision` where held out
    who_and_when: WhoAndWhen = field(default_factory=WhoAndWhen)

    def allows_bounds(self, encoding: Encoding) -> bool:
        return self.allows(condition_on(encoding.feature, ">=", encoding.decode(0)))


def make_grid(sample: Sample, space: SearchSpace, rules: Sequence[PlainRule] = ()) -> Grid:
    """The rows count as independent. The grid has every list and item that the rules name."""
    table, flags = sample.table, np.array(sample.flags)
    conditions = [condition for rule in rules for condition in rule.conditions]
    ordered = fit_encodings([f for f in space.features if not f.categorical and not f.op], table)
    values = encode(ordered, table)
    named = {tested_columns(c) for c in conditions if c.op in Membership.ops and c.term == "column"}
    amounts = as_names(space.options["numeric"])
    listed = {f.names for f in space.features if f.categorical and not f.sentinels}
    codes = [
        _as_codes(number, row)
        for number, row in zip(ordered, values, strict=True)
        if number.feature.names not in listed
        and not number.feature.sentinels
        and (
            (number.feature.term == "column" and number.feature.names in named)
            or (number.feature.names[0] not in amounts and acts_as_code(number, row, sample))
        )
    ]
    lists, allows = [], space.allows if space.options["target"] else None
    for feature in [*(f for f in space.features if f.categorical or f.op), *codes]:
        own = (
            c for c in conditions if tested_columns(c) == feature.names and c.term == feature.term
        )
        given = [
            v for c in own if c.op.removeprefix("not ") == (feature.op or "in") for v in c.value
        ]
        lists.append(vocabulary(feature, table, flags, given, allows=allows))
        if feature.op == "in network":
            lists.append(vocabulary(replace(feature, tied_to=None), table, flags, private=True))
    lists = [
        (own.within(space.allows), rows)
        for own, rows in lists
        if (own.items or not own.feature.phrases) and own.is_allowed(space.allows)
    ]
    if not all(usable := list(map(space.allows_bounds, ordered))):
        ordered, values = (
            [own for own, ok in zip(ordered, usable, strict=True) if ok],
            values[usable],
        )
    edges = bin_edges(values, flags)
    return Grid(
        ordered,
        values,
        edges,
        to_codes(values, edges),
        [own for own, _ in lists],
        np.array([rows for _, rows in lists], dtype=np.int64).reshape(-1, table.height),
        flags,
        row_counts(flags, sample.weights),
        np.zeros(len(ordered) + len(lists)),
    )


def _as_codes(encoding: Encoding, values: np.ndarray) -> Feature:
    feature = encoding.feature
    many = len(np.unique(values)) > _MANY_CODES and not naming.names_a_port(feature.names[0])
    return replace(
        feature, categorical=True, tied_to=feature.tied_to or (Tie.VALUES if many else None)
    )


def screened(grid: Grid, rules: Sequence[PlainRule] = ()) -> Grid:
    """The features whose anomalies and normal rows differ most, with those that the rules use."""
    if len(grid.features) <= _MOST_FEATURES:
        return grid
    needed = {name for rule in rules for name in tested_columns(*rule.conditions)}
    ranks = grid.contrasts + [2 * (feature.names[0] in needed) for feature in grid.features]
    return grid.select(np.sort(np.argsort(ranks, kind="stable")[-_MOST_FEATURES:]))
