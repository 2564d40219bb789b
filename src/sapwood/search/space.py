"""What a search may use, and a sample in those terms."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import compress

import numpy as np
import polars as pl

from sapwood.base.arrays import Bools, Floats, Ints
from sapwood.base.options import Options, as_names
from sapwood.base.secrets import without_secrets
from sapwood.engines.population import Sample
from sapwood.features import naming
from sapwood.features.feature import Encoding, Feature, Tie, encode, fit_encodings
from sapwood.features.thresholds import condition_on
from sapwood.rules.addresses import parse_addresses
from sapwood.rules.condition import Condition, tested_columns
from sapwood.rules.rule import PlainRule
from sapwood.rules.tests import Membership
from sapwood.rules.text import fold_case
from sapwood.schema.who_and_when import WhoAndWhen
from sapwood.search.binning import bin_edges, to_codes
from sapwood.search.candidates import (
    DistinctCells,
    candidates_of,
    is_text_pattern,
    private_network,
)
from sapwood.search.codes import acts_as_code
from sapwood.search.grid import Grid, row_counts
from sapwood.search.items import Itemized, is_list_of, itemize
from sapwood.search.tuning import TUNING

_MOST_FEATURES = 256
_MANY_CODES = 100


@dataclass(frozen=True)
class SearchSpace:
    features: Sequence[Feature]
    options: Options
    seeds: Sequence[PlainRule] = ()  # rules to start from, in place of saplings
    allows: Callable[[Condition], bool] = lambda _: True
    overfits: bool = False  # its rules fell short of `min_precision` where held out
    effort: int = TUNING.final_effort  # spent on synthetic rows
    who_and_when: WhoAndWhen = field(default_factory=WhoAndWhen)

    def may_quote(self, condition: Condition) -> bool:
        """Whether a test of categories suits the target, and names no secret or identifier."""
        tested, values = (
            (f for f in self.features if is_list_of(condition, f)),
            pl.Series(condition.value),
        )
        return self.allows(condition) and all(
            _may_name(f, self, None, values).all() for f in tested
        )

    def allows_bounds(self, encoding: Encoding) -> bool:
        return self.allows(condition_on(encoding.feature, ">=", encoding.decode(0)))


def is_shape(feature: Feature) -> bool:
    """Whether it is a string's length, or a share of its characters."""
    return feature.columns[0].kind == "text" and feature.term != "column"


def make_grid(sample: Sample, space: SearchSpace, rules: Sequence[PlainRule] = ()) -> Grid:
    """The rows count as independent. The grid has every list and item that the rules name."""
    table, flags = sample.table, np.array(sample.flags)
    conditions = [condition for rule in rules for condition in rule.conditions]
    numbers = fit_encodings([f for f in space.features if not f.categorical and not f.op], table)
    values = encode(numbers, table)
    listed = [f for f in space.features if f.categorical or f.op]
    codes = {code.names: code for code in _codes(numbers, values, sample, space, conditions)}
    listed += codes.values()
    for at, number in enumerate(numbers):  # two bounds could name one code
        if number.feature.term == "column" and (code := codes.get(number.feature.names)):
            numbers[at] = replace(number, feature=replace(number.feature, tied_to=code.tied_to))
    lists = [
        (itemized.within(space.allows), rows)
        for itemized, rows in _lists(listed, sample, space, conditions)
        if (itemized.items or not itemized.feature.phrases) and itemized.is_allowed(space.allows)
    ]
    if not all(usable := list(map(space.allows_bounds, numbers))):
        numbers, values = list(compress(numbers, usable)), values[usable]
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


def _codes(
    numbers: Sequence[Encoding],
    values: Floats,
    sample: Sample,
    space: SearchSpace,
    conditions: Sequence[Condition],
) -> Iterator[Feature]:
    """As categories too, the numbers that act as codes, and those that the conditions list."""
    named = {tested_columns(c) for c in conditions if c.op in Membership.ops and c.term == "column"}
    categories = {f.names for f in space.features if f.categorical}
    amounts = as_names(space.options["numeric"])
    for number, row in zip(numbers, values, strict=True):
        feature, name = number.feature, number.feature.names[0]
        if feature.term != "column" or feature.names in categories:
            continue
        if feature.names in named or (name not in amounts and acts_as_code(number, row, sample)):
            many = len(np.unique(row)) > _MANY_CODES and not naming.names_a_port(name)
            tie = feature.tied_to or (Tie.VALUES if many else None)
            yield replace(feature, categorical=True, tied_to=tie)


def _lists(
    features: list[Feature], sample: Sample, space: SearchSpace, conditions: Sequence[Condition]
) -> Iterator[tuple[Itemized, Ints]]:
    """Each feature's items, and each row's value."""
    with_words = {feature.names for feature in features if feature.op}
    free_text = {feature.names for feature in space.features if is_shape(feature)}
    columns: dict[Feature, DistinctCells] = {}  # a column's category and patterns share these
    for feature in features:
        if (column := _column_of(feature)) not in columns:
            cells = feature.values(sample.table)
            if feature.op == "in network":
                cells = cells.set(parse_addresses(cells).is_null(), None)
            columns[column] = DistinctCells.of(cells, sample.flags)
        distinct, offered = columns[column], [feature]
        # Where a value cannot be quoted whole, the words around its secret can.
        if feature.names not in with_words and _hides_secrets(feature, space):
            common = distinct.cells.filter(distinct.odd > 1)
            if (without_secrets(common) != common).any():
                offered.append(replace(feature, categorical=False, op="contains"))
        for each in offered:
            given = [value for c in conditions if is_list_of(c, each) for value in c.value]
            is_category = not each.op or (is_text_pattern(each) and each.names not in free_text)
            # A word that is a whole category is better named as one.
            wholes = distinct.folded if each.op and is_category else None
            may_name = partial(_may_name, each, space, wholes)
            candidates = candidates_of(each, distinct, given)
            itemized, rows = itemize(each, distinct, candidates, given, may_name)
            yield replace(itemized, is_exclusive=is_category), rows
        if feature.op == "in network":
            untied, candidates = replace(feature, tied_to=None), private_network(distinct)
            yield itemize(untied, distinct, candidates, (), lambda items: np.ones(len(items), bool))


def _column_of(feature: Feature) -> Feature:
    op = "" if is_text_pattern(feature) else feature.op
    return replace(feature, categorical=False, phrases=False, op=op)


def _hides_secrets(feature: Feature, space: SearchSpace) -> bool:
    """Whether it is a category of strings that the user has not asked for by name."""
    asked_for = (*as_names(space.options["keep"]), *as_names(space.options["categorical"]))
    is_string = feature.columns[0].kind in ("text", "list") and feature.tied_to != Tie.ADDRESSES
    return is_string and not is_text_pattern(feature) and feature.names[0] not in asked_for


def _may_name(
    feature: Feature, space: SearchSpace, barred: pl.Series | None, items: pl.Series
) -> Bools:
    """Which items are not barred in any spelling, hold no secret, and suit the target."""
    allowed = np.ones(len(items), dtype=bool)
    if barred is not None:
        allowed &= ~fold_case(items).is_in(barred.implode()).to_numpy()
    if items.dtype == pl.String and _hides_secrets(feature, space):
        allowed &= (without_secrets(items) == items).to_numpy()
    if space.options["target"] and len(items):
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
