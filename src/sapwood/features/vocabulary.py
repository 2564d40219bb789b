"""The parts that a column's cells are made of: words, ends of paths, networks, or list items."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import polars as pl

from sapwood.base.arrays import Floats, Ints
from sapwood.features.feature import Feature
from sapwood.features.strings import IPV4_PREFIXES, IPV6_PREFIXES, text_parts
from sapwood.rules.addresses import IPV4_START, network_of, parse_addresses
from sapwood.rules.text import fold_case

_FEWEST_ROWS = 10  # for a part to be common
_NETWORKS = 3  # for each address: the widest few, which read best


def parts_of(pattern: Feature, cells: pl.Series) -> pl.Series:
    """For each cell, a list of the different parts that a rule could name, the plainest first."""
    if pattern.columns[0].kind == "list":
        return cells.list.drop_nulls().list.unique(maintain_order=True)
    if pattern.op == "in network":
        return _networks(cells)
    return text_parts(pattern, cells)


def value_of(pattern: Feature, part: object) -> object:
    """The part as a condition takes it."""
    if pattern.op != "in network":
        return part
    start, bits = map(int, str(part).split("/"))
    return network_of(start << (128 - bits), bits)


def prefix_of(network: object) -> int:
    return int(str(network).partition("/")[2])


def is_widest(network: object) -> bool:
    """Every address is in exactly one such network."""
    return prefix_of(network) in (96 + IPV4_PREFIXES[0], IPV6_PREFIXES[0])


def _networks(cells: pl.Series) -> pl.Series:
    def network(bits: int) -> pl.Expr:
        size = pl.lit(pl.Series([2 ** (128 - bits)], dtype=pl.UInt128)).first()
        return (pl.first() // size).cast(pl.String) + f"/{bits}"

    is_ipv4 = network(96) == f"{IPV4_START >> 32}/96"
    networks = [
        pl.when(is_ipv4).then(network(96 + four)).otherwise(network(six))
        for four, six in zip(IPV4_PREFIXES[:_NETWORKS], IPV6_PREFIXES, strict=False)
    ]
    addresses = parse_addresses(cells).alias("address").to_frame()
    return addresses.select(pl.concat_list(networks).list.drop_nulls()).to_series()


class Vocabulary:
    """How many of some rows have each part."""

    def __init__(self, pattern: Feature, cells: pl.Series) -> None:
        self.pattern, self.rows = pattern, len(cells)
        self._counts = _rows_by_part(pattern, cells.alias("cell").value_counts())

    def common(self, most: int) -> dict[object, int]:
        """The commonest parts that most rows lack. Those equally common are mostly one phrase."""
        counts = self._counts.filter(pl.col("count").is_between(_FEWEST_ROWS, self.rows // 2))
        length = pl.col("part").cast(pl.String).str.len_chars()
        ordered = counts.sort("count", length, "part", descending=[True, True, False])
        ordered = ordered.unique("count", keep="first", maintain_order=True)
        return dict(ordered.select("part", "count").head(most).iter_rows())

    def look_up(self, cells: pl.Series) -> tuple[Ints, pl.Series, Floats]:
        """For each part of each cell, in order: its row, the part, and the rows that have it."""
        rows = cells.alias("cell").to_frame().with_row_index("row")
        distinct = rows.select(pl.col("cell").unique())
        parts = distinct.with_columns(part=parts_of(self.pattern, distinct["cell"]))
        found = rows.join(parts, on="cell", maintain_order="left").select("row", "part")
        found = found.explode("part").drop_nulls()
        known = self._counts.cast({"part": found["part"].dtype}, strict=False).unique("part")
        counts = found.join(known, on="part", how="left", maintain_order="left")["count"]
        seen = counts.fill_null(0).cast(pl.Float64).to_numpy()
        return found["row"].to_numpy().astype(np.int64), found["part"], seen


class Matcher:
    """Counts the rows that pass a part's printed test. A word is in longer words too."""

    def __init__(self, pattern: Feature, cells: pl.Series) -> None:
        self._pattern, self._cells = pattern, cells

    @cached_property
    def _distinct(self) -> pl.DataFrame:
        return self._cells.alias("cell").value_counts().drop_nulls()

    @cached_property
    def _folded(self) -> pl.DataFrame:
        return self._distinct.with_columns(cell=fold_case(self._distinct["cell"]))

    @cached_property
    def _exact(self) -> dict[object, int]:
        return dict(_rows_by_part(self._pattern, self._distinct).iter_rows())

    @cached_property
    def _addresses(self) -> int:
        return sum(rows for network, rows in self._exact.items() if is_widest(network))

    @cached_property
    def home(self) -> object:
        """The narrowest network that holds every address, if one does."""
        homes = (network for network, rows in self._exact.items() if rows == self._addresses)
        return max(homes, key=prefix_of, default=None)

    def outside(self, network: object) -> int:
        return self._addresses - self._exact.get(network, 0)

    def count(self, parts: Sequence[object]) -> dict[object, int]:
        """Parts that no row has may be left out."""
        op, cell = self._pattern.op, pl.col("cell").str
        if not parts:
            return {}
        if op == "in network" or self._pattern.columns[0].kind == "list":
            return self._exact
        texts = list(map(str, parts))
        if op == "contains":
            finders = [cell.extract_many(texts, overlapping=True).list.unique()]
        else:
            cut = cell.head if op == "starts with" else cell.tail
            finders = [
                pl.concat_list(
                    pl.when(cut(n).is_in([t for t in texts if len(t) == n])).then(cut(n))
                )
                for n in set(map(len, texts))
            ]
        found = (_summed(self._folded.select("count", part=finder)) for finder in finders)
        return {part: count for counts in found for part, count in counts.iter_rows()}


def _rows_by_part(pattern: Feature, distinct: pl.DataFrame) -> pl.DataFrame:
    return _summed(distinct.select("count", part=parts_of(pattern, distinct["cell"])))


def _summed(lists: pl.DataFrame) -> pl.DataFrame:
    return lists.explode("part").drop_nulls().group_by("part").agg(pl.col("count").sum())
