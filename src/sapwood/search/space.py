"""What a search may use, and a sample in those terms."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import polars as pl

from sapwood.base.arrays import Bools, Ints
from sapwood.base.options import Options
from sapwood.base.secrets import Guard
from sapwood.engines.population import Sample
from sapwood.features.feature import NO_SENTINEL, Encoding, Feature, Tie, encode, fit_encodings
from sapwood.features.thresholds import condition_on
from sapwood.rules.addresses import parse_addresses
from sapwood.rules.condition import Condition, tested_columns
from sapwood.rules.rule import PlainRule
from sapwood.rules.text import fold_case
from sapwood.search.binning import bin_edges, to_codes
from sapwood.search.candidates import (
    CountedCells,
    candidates_of,
    is_text_pattern,
    linked_parts,
)
from sapwood.search.grid import Grid, row_counts
from sapwood.search.items import Itemized, is_list_of, itemize
from sapwood.search.tuning import TUNING

_MOST_FEATURES = 256


@dataclass(frozen=True)
class SearchSpace:
    features: Sequence[Feature]
    options: Options
    seeds: Sequence[PlainRule] = ()  # rules to start from, in place of saplings
    start: Sequence[PlainRule] = ()  # a set to go on from, in place of an empty one
    event_type: str | None = None  # the column
    allows: Callable[[Condition], bool] = lambda _: True
    overfits: bool = False  # its rules fell short of `min_precision` where held out
    effort: int = TUNING.final_effort  # spent on synthetic rows
    guard: Guard = field(default_factory=Guard)

    def allows_bounds(self, encoding: Encoding) -> bool:
        return self.allows(condition_on(encoding.feature, ">=", encoding.decode(0)))


def make_grid(
    sample: Sample,
    space: SearchSpace,
    rules: Sequence[PlainRule] = (),
    earlier: Sequence[Itemized] = (),
) -> Grid:
    """Put a sample in the space's terms, with every item that the rules name.

    Its rows count as independent. Texts are not split again if an `earlier` grid, on the same
    anomalies, has their items.
    """
    table, flags = sample.table, np.array(sample.flags)
    conditions = [condition for rule in rules for condition in rule.conditions]
    bounded = [f for f in space.features if not f.categorical and not f.op]
    numbers = list(filter(space.allows_bounds, fit_encodings(bounded, table)))
    listed = [f for f in space.features if f.categorical or f.op]
    lists = [
        (itemized.within(space.allows), rows)
        for itemized, rows in _lists(listed, sample, space, conditions, earlier)
        if _is_of_use(itemized) and itemized.is_allowed(space.allows)
    ]
    values = encode(numbers, table)
    edges = bin_edges(values, flags)
    return Grid(
        numbers,
        values,
        edges,
        to_codes(values, edges),
        [itemized for itemized, _ in lists],
        np.array([rows for _, rows in lists], dtype=np.int64).reshape(-1, table.height),
        flags,
        row_counts(flags, sample.weights),
        np.zeros(len(numbers) + len(lists)),
    )


def _is_of_use(itemized: Itemized) -> bool:
    """A list with no items can only test for gaps, and one such for a column is enough."""
    return bool(itemized.items) or itemized.feature.names_words or not itemized.feature.op


def _lists(
    features: list[Feature],
    sample: Sample,
    space: SearchSpace,
    conditions: Sequence[Condition],
    earlier: Sequence[Itemized],
) -> Iterator[tuple[Itemized, Ints]]:
    """Yield each feature's items, and each row's value."""
    known = {each.feature: each for each in earlier if is_text_pattern(each.feature)}
    with_words = {feature.names for feature in features if feature.op}
    free_text = {feature.names for feature in space.features if feature.is_shape}
    columns: dict[Feature, CountedCells] = {}  # a column's category and patterns share these
    for feature in features:
        if (column := _column_of(feature)) not in columns:
            columns[column] = _distinct_cells(feature, sample, space.guard)
        distinct, offered = columns[column], [feature]
        # Where a value cannot be quoted whole, the words around its secret can.
        common = distinct.cells.filter(distinct.odd > 1)
        if feature.names not in with_words and not _may_quote(feature, space.guard, common).all():
            offered.append(replace(feature, categorical=False, op="contains"))
        for each in offered:
            given = [value for c in conditions if is_list_of(c, each) for value in c.value]
            is_category = not each.op or (is_text_pattern(each) and each.names not in free_text)
            # A word that is a whole category is better named as one.
            wholes = distinct.folded if each.op and is_category else None
            may_name = partial(_may_name, each, space, wholes)
            if not (earlier and is_text_pattern(each)):
                candidates = candidates_of(each, distinct, given)
            elif each in known:
                parts = pl.Series([*given, *known[each].items], dtype=pl.String)
                candidates = linked_parts(each, distinct, parts, known[each].choices)
            else:
                continue
            itemized, rows = itemize(each, distinct, candidates, given, may_name)
            yield replace(itemized, is_exclusive=is_category), rows


def _column_of(feature: Feature) -> Feature:
    op = "" if is_text_pattern(feature) else feature.op
    return replace(feature, categorical=False, phrases=False, op=op)


def _distinct_cells(feature: Feature, sample: Sample, guard: Guard) -> CountedCells:
    cells = feature.values(sample.table)
    if feature.op == "in network":
        cells = cells.set(parse_addresses(cells).is_null(), None)
    return CountedCells.of(cells, sample.flags, partial(guard.without_secrets, feature.names[0]))


def _may_quote(feature: Feature, guard: Guard, items: pl.Series) -> Bools:
    """The parts of a text were taken from it without its secrets, and an address is none."""
    if is_text_pattern(feature) or feature.tied_to == Tie.ADDRESSES or items.is_empty():
        return np.ones(len(items), dtype=bool)
    return np.array(guard.may_quote(feature.names[0], items), dtype=bool)


def _may_name(
    feature: Feature, space: SearchSpace, barred: pl.Series | None, items: pl.Series
) -> Bools:
    """Mark the items that hold no secret, are not barred in any spelling, and suit the target."""
    allowed = _may_quote(feature, space.guard, items)
    if feature.sentinels:
        allowed &= (items != NO_SENTINEL).to_numpy()
    if barred is not None:
        allowed &= ~fold_case(items).is_in(barred.implode()).to_numpy()
    if space.options["target"] and len(items) and not feature.private:
        # An export stumbles only over certain characters, so one item answers for all like it.
        forms = items.cast(pl.String).str.replace_all("[0-9A-Za-z]+", "a").to_list()
        op, examples = feature.op or "in", dict(zip(forms, items, strict=True))
        fits = {
            form: space.allows(condition_on(feature, op, [examples[form]])) for form in examples
        }
        allowed &= [fits[form] for form in forms]
    return allowed


def screened(grid: Grid, rules: Sequence[PlainRule] = ()) -> Grid:
    """The features whose anomalies and normal rows differ most, with those that the rules use."""
    if len(grid.features) <= _MOST_FEATURES:
        return grid
    needed = {name for rule in rules for name in tested_columns(*rule.conditions)}
    ranks = grid.contrasts + [2 * (feature.names[0] in needed) for feature in grid.features]
    return grid.select(np.sort(np.argsort(ranks, kind="stable")[-_MOST_FEATURES:]))
