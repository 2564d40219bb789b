"""What a list in a rule can name: categories, words, affixes, networks and the items of lists."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from sapwood.base.arrays import Bools, Ints
from sapwood.base.table import Table
from sapwood.features.feature import Feature
from sapwood.features.strings import prefixes_of, text_parts
from sapwood.features.thresholds import condition_on
from sapwood.rules.addresses import PRIVATE_NETWORKS, in_networks, network_of, parse_addresses
from sapwood.rules.condition import Condition, tested_columns
from sapwood.rules.text import fold_case, folded

PRIVATE = "private"  # the one item of an address that is tied to no site

_COMMON_ITEMS = 256  # only an item that has anomalies can be listed, and a common one excluded
_MOST_PARTS = 2_000  # of those that have anomalies
_TOKENIZED = 3_000  # distinct strings of each side
_NEGATIONS = {"in": "not in", "contains": "not contains", "in network": "not in network"}


@dataclass(frozen=True)
class Itemized:
    """A feature's items. Rows that have the same items have the same value."""

    feature: Feature
    items: list[Any]  # of two that do equally well, the earlier one is named
    choices: int  # how many items there were to choose from
    links: Ints  # pairs of a value and one of its items, in order
    values: int  # how many there are: 0 is a missing one, and 1 has no item
    negatable: bool

    @property
    def is_exclusive(self) -> bool:
        return not self.feature.op

    @property
    def op(self) -> str:
        return self.feature.op or "in"

    def is_allowed(self, allows: Callable[[Condition], bool]) -> bool:
        return allows(self.condition(np.ones(1, dtype=bool), negated=False))

    def within(self, allows: Callable[[Condition], bool]) -> "Itemized":
        negatable = self.negatable and allows(self.condition(np.ones(1, dtype=bool), negated=True))
        return replace(self, negatable=negatable)

    def condition(self, named: Bools, *, negated: bool) -> Condition:
        named = named[: len(self.items)]
        if not named.any():
            return condition_on(self.feature, "is present")
        # Of a few categories, naming the one that matches says more than naming the others.
        if negated and self.op == "in" and self.choices == len(named) == named.sum() + 1:
            named, negated = ~named, False
        items = [self.items[at] for at in np.flatnonzero(named)]
        op = _NEGATIONS[self.op] if negated else self.op
        return condition_on(self.feature, op, PRIVATE_NETWORKS if self._is_private else items)

    def named_by(self, condition: Condition) -> Bools | None:
        """The items that a condition names, if it is one on this feature."""
        own = (self.feature.term, self.feature.names) == (condition.term, tested_columns(condition))
        if not own or condition.op.removeprefix("not ") != self.op:
            return None
        if self._is_private != (condition.value == PRIVATE_NETWORKS):
            return None
        wanted = set(folded(condition.value) if _is_text(self.feature) else condition.value)
        return np.array([self._is_private or item in wanted for item in self.items], dtype=bool)

    @property
    def _is_private(self) -> bool:
        return self.op == "in network" and self.items == [PRIVATE]


Vocabulary = Itemized


def vocabulary(
    feature: Feature,
    table: Table,
    flags: Bools,
    given: Sequence[Any] = (),
    *,
    private: bool = False,
    allows: Callable[[Condition], bool] | None = None,
) -> tuple[Itemized, Ints]:
    """Also each row's value. The `given` items are kept whatever their counts."""
    cells = feature.values(table)
    if feature.op == "in network":
        cells = cells.set(parse_addresses(cells).is_null(), None)
    elif _is_text(feature):
        cells, given = fold_case(cells), folded(given)
    rows = pl.DataFrame({"cell": cells, "odd": flags}).with_row_index("row")
    distinct = (
        rows.drop_nulls()
        .group_by("cell", maintain_order=True)
        .agg("row", odd=pl.col("odd").sum(), rows=pl.len())
        .with_row_index("key")
    )
    links, choices = _links(feature, distinct, given, private=private)
    if allows:
        links = links.filter(pl.col("item").is_in(_allowed(feature, links, allows).implode()))
    items = _chosen(links, distinct, given, every=not _is_text(feature))
    held = (
        links.join(items.with_row_index("at"), on="item")
        .group_by("key")
        .agg(pl.col("at").unique().sort())
        .sort("key")
    )
    sets = held.select(pl.col("at").unique(maintain_order=True)).with_row_index("value", 2)
    owners = distinct.select("key", "row").join(held.join(sets, on="at"), on="key", how="left")
    owners = owners.select("row", pl.col("value").fill_null(1)).explode("row")
    values = np.zeros(table.height, dtype=np.int64)
    values[owners["row"].to_numpy()] = owners["value"].to_numpy()
    pairs = sets.explode("at").select("value", "at").to_numpy().astype(np.int64)
    negatable = (feature.op or "in") in _NEGATIONS and not feature.phrases
    names = items["item"].to_list()
    return Itemized(feature, names, max(choices, 1), pairs, len(sets) + 2, negatable), values


def _is_text(feature: Feature) -> bool:
    return feature.op not in ("", "in network") and feature.columns[0].kind == "text"


def _allowed(
    feature: Feature, links: pl.DataFrame, allows: Callable[[Condition], bool]
) -> pl.Series:
    """An export stumbles only over certain characters, so one item answers for all like it."""
    symbols = pl.col("item").cast(pl.String).str.replace_all("[0-9A-Za-z]+", "a")
    items = links.select(pl.col("item").unique().sort()).with_columns(form=symbols)
    tried = items.unique("form", keep="last", maintain_order=True).iter_rows()
    fit = [
        form for item, form in tried if allows(condition_on(feature, feature.op or "in", [item]))
    ]
    return items.filter(pl.col("form").is_in(pl.Series(fit, dtype=pl.String).implode()))["item"]


def _links(
    feature: Feature, distinct: pl.DataFrame, given: Sequence[Any], *, private: bool
) -> tuple[pl.DataFrame, int]:
    """Each distinct cell's `key` with each `item` that it has, and the item's `rank` in a tie."""
    cells, rank, choices = distinct["cell"], pl.lit(0), 0
    if not feature.op:
        links = distinct.select("key", item="cell")
    elif private:
        links = distinct.filter(in_networks(parse_addresses(cells), PRIVATE_NETWORKS))
        links = links.select("key", item=pl.lit(PRIVATE))
    elif feature.op == "in network":
        links, rank = _networks(distinct), pl.col("rank")
    elif not _is_text(feature):
        links = distinct.select("key", item=pl.col("cell").list.unique()).explode("item")
    else:
        parts, choices = _parts(feature, distinct, given)
        links = _occurrences(feature.op, distinct, parts)
        # A longer word says more, and a longer affix less than the last part of a path does.
        length = pl.col("item").str.len_chars().cast(pl.Int64)
        rank = -length if feature.op == "contains" else length
    links = links.drop_nulls().select("key", "item", rank=rank)
    return links, choices or links["item"].n_unique()


def _parts(feature: Feature, distinct: pl.DataFrame, given: Sequence[str]) -> tuple[list[str], int]:
    """The words, phrases or affixes worth counting, and how many were seen."""
    sides = pl.col("odd"), pl.col("rows") - pl.col("odd")
    odd, normal = (_counted_parts(feature, distinct.select("cell", count=side)) for side in sides)
    seen = pl.concat([odd["part"], normal["part"]]).n_unique()
    odd, normal = odd.filter(pl.col("count") > 1), normal.filter(pl.col("count") > 1)
    if feature.phrases:  # there are many, and only one that marks anomalies can better a word
        usual = pl.col("part").replace_strict(normal["part"], normal["share"], default=0.0)
        chosen = odd.filter(pl.col("share") > 2 * usual)["part"].head(_COMMON_ITEMS)
    else:
        chosen = pl.concat([odd["part"].head(_MOST_PARTS), normal["part"].head(_COMMON_ITEMS)])
    return list(dict.fromkeys([*given, *chosen])), seen


def _counted_parts(feature: Feature, cells: pl.DataFrame) -> pl.DataFrame:
    """Each `part` of a sample of the cells, the commonest first, with its `count` and `share`."""
    cells = cells.filter(pl.col("count") > 0).sort("count", descending=True, maintain_order=True)
    cells = pl.concat([cells[:100], cells[100:].gather_every(len(cells) // _TOKENIZED + 1)])
    parts = cells.with_columns(part=text_parts(feature, cells["cell"])).explode("part")
    counts = parts.group_by("part").agg(pl.sum("count")).drop_nulls()
    counts = counts.with_columns(share=pl.col("count") / cells["count"].sum())
    return counts.sort("count", "part", descending=True)


def _occurrences(op: str, distinct: pl.DataFrame, parts: list[str]) -> pl.DataFrame:
    """By the test that a rule would print, which finds a word inside a longer one too."""
    # A mark that no text is likely to hold ties a part to the start or to the end.
    head, tail = "\ufdd0" * (op == "starts with"), "\ufdd0" * (op == "ends with")
    if not parts:
        return distinct.clear().select("key", item="cell")
    marked = (pl.lit(head) + pl.col("cell") + pl.lit(tail)).str
    found = marked.extract_many([head + part + tail for part in parts], overlapping=True)
    links = distinct.select("key", item=found.list.unique()).explode("item")
    return links.with_columns(pl.col("item").str.strip_chars("\ufdd0"))


def _networks(distinct: pl.DataFrame) -> pl.DataFrame:
    """A network must hold several addresses, or it would only hide that a rule lists them."""
    addresses = parse_addresses(distinct["cell"]).to_list()
    rare_last = distinct.select(pl.arg_sort_by("odd", "rows", descending=True, maintain_order=True))
    members: dict[tuple[int, int], list[int]] = {}
    ranks = {}
    for place, key in enumerate(rare_last.to_series()):
        for rank, bits in enumerate(prefixes_of(addresses[key])):
            network = (addresses[key] >> 128 - bits << 128 - bits, bits)
            if place < _MOST_PARTS or network in members:
                members.setdefault(network, []).append(key)
                ranks[network] = rank
    networks = [
        (keys, network_of(*network), ranks[network])
        for network, keys in members.items()
        if network[1] == 128 or len({addresses[key] for key in keys}) > 2
    ]
    schema = {"key": pl.List(pl.UInt32), "item": pl.String, "rank": pl.Int64}
    return pl.DataFrame(networks, schema, orient="row").explode("key")  # type: ignore[arg-type]


def _chosen(
    links: pl.DataFrame, distinct: pl.DataFrame, given: Sequence[Any], *, every: bool
) -> pl.DataFrame:
    """The items to search among, in order. Of those that have the same rows, one is enough."""
    is_given = pl.col("item").is_in(
        pl.Series(given, dtype=links["item"].dtype, strict=False).implode()
    )
    items = (
        links.join(distinct.select("key", "odd", "rows"), on="key")
        .group_by("item")
        .agg(pl.sum("odd", "rows"), pl.min("rank"), keys=pl.col("key").hash().sum())
        .sort("rows", "item", descending=[True, False])
        .with_row_index("place")
        .filter(
            is_given | (pl.col("place") < _COMMON_ITEMS) | (pl.col("odd") > (0 if every else 1))
        )
        .sort("rank", "place")
    )
    return items.filter(is_given | pl.col("keys").is_first_distinct()).select("item")
