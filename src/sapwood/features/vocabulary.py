"""The parts that a column's cells are made of: words, ends of paths, networks, or list items."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import polars as pl

from sapwood.base.arrays import Bools, Floats, Ints
from sapwood.features.feature import Feature
from sapwood.features.strings import spelled_parts
from sapwood.rules.addresses import IPV4_START, network_of, parse_addresses
from sapwood.rules.text import fold_case

_FEWEST_ROWS = 10  # for a part to be common
_NETWORKS = 3  # for each address: the widest few, which read best
_EDGE = "\ufdd0"  # a mark that no text is likely to hold, which ties a part to an end

# Networks that end with an octet, or with IPv6's usual blocks, read best and so come first.
_IPV4_PREFIXES = (8, 16, 24, *(bits for bits in range(9, 31) if bits % 8), 32)
_IPV6_PREFIXES = (16, 32, 48, 64, 24, 40, 56, 96, 112, 120, 128)


def parts_of(pattern: Feature, cells: pl.Series) -> pl.Series:
    """For each cell, a list of the different parts that a rule could name, the plainest first."""
    if pattern.columns[0].kind == "list":
        return cells.list.drop_nulls().list.unique(maintain_order=True)
    if pattern.op == "in network":
        return _networks(cells)
    return spelled_parts(pattern, fold_case(cells))


def value_of(pattern: Feature, part: object) -> object:
    """The part as a condition takes it."""
    if pattern.op != "in network":
        return part
    start, bits = map(int, str(part).split("/"))
    return network_of(start, bits)


def prefix_of(network: object) -> int:
    return int(str(network).partition("/")[2])


def is_widest(network: object) -> bool:
    """Every address is in exactly one such network."""
    return prefix_of(network) in (96 + _IPV4_PREFIXES[0], _IPV6_PREFIXES[0])


def networks_of(cells: pl.Series, most: int | None = None) -> pl.DataFrame:
    """The first networks of each `row` that has an `address`: their `rank`, `start` and `bits`."""
    prefixes = [
        (is_ipv4, rank, bits, 2 ** (128 - bits))
        for is_ipv4, lengths in ((True, [96 + n for n in _IPV4_PREFIXES]), (False, _IPV6_PREFIXES))
        for rank, bits in enumerate(lengths[:most])
    ]
    schema = {"is_ipv4": pl.Boolean, "rank": pl.Int64, "bits": pl.Int64, "size": pl.UInt128}
    sizes, address = pl.DataFrame(prefixes, pl.Schema(schema), orient="row"), pl.col("address")
    first, last = (pl.lit(IPV4_START + end, dtype=pl.UInt128) for end in (0, 2**32 - 1))
    rows = parse_addresses(cells).alias("address").to_frame().with_row_index("row")
    rows = rows.with_columns(is_ipv4=address.is_between(first, last))
    networks = rows.join(sizes, on="is_ipv4", maintain_order="left_right")
    return networks.select(
        "row", "address", "rank", "bits", start=address - address % pl.col("size")
    )


def _networks(cells: pl.Series) -> pl.Series:
    named = pl.format("{}/{}", "start", "bits")
    lists = networks_of(cells, _NETWORKS).group_by("row").agg(part=named)
    rows = cells.alias("cell").to_frame().with_row_index("row")
    return rows.join(lists, on="row", how="left", maintain_order="left")["part"].fill_null([])


def occurrences(op: str, texts: pl.Series, parts: Sequence[str]) -> pl.Series:
    """For each text, the parts that pass the printed test, which finds a word in a longer one too.

    Both are already folded.

    >>> occurrences("ends with", pl.Series(["a.exe", ".exe.txt"]), [".exe"]).to_list()
    [['.exe'], []]
    """
    if not parts:
        return pl.Series([[]], dtype=pl.List(pl.String)).new_from_index(0, len(texts))
    if op == "contains":
        return texts.str.extract_many(list(parts), overlapping=True).list.unique()
    reach, text = max(map(len, parts)), pl.first().str
    if op == "starts with":
        ends, marked = _EDGE + text.head(reach), [_EDGE + part for part in parts]
    else:
        ends, marked = text.tail(reach) + _EDGE, [part + _EDGE for part in parts]
    found = ends.str.extract_many(marked, overlapping=True)
    return texts.to_frame().select(found.list.eval(pl.element().str.strip_chars(_EDGE))).to_series()


class Vocabulary:
    """How many of some rows have each part."""

    def __init__(self, pattern: Feature, cells: pl.Series) -> None:
        self.pattern, self.rows = pattern, len(cells)
        split = _with_parts(pattern, cells.alias("cell").value_counts())
        self._counts = _summed(split)
        # Of each row's parts, how many it alone has and how many it shares. A row whose whole cell
        # is shared has none of its own, and is not looked at.
        rows, _, seen = self._look_up(cells, split.filter(count=1))
        self.own_parts = split_counts(rows, seen == 1, len(cells))

    def common(self, most: int) -> dict[object, int]:
        """The commonest parts that most rows lack. Those equally common are mostly one phrase."""
        counts = self._counts.filter(pl.col("count").is_between(_FEWEST_ROWS, self.rows // 2))
        length = pl.col("part").cast(pl.String).str.len_chars()
        ordered = counts.sort("count", length, "part", descending=[True, True, False])
        ordered = ordered.unique("count", keep="first", maintain_order=True)
        return dict(ordered.select("part", "count").head(most).iter_rows())

    def look_up(self, cells: pl.Series) -> tuple[Ints, pl.Series, Floats]:
        """For each part of each cell, in order: its row, the part, and the rows that have it."""
        distinct = cells.alias("cell").unique().to_frame()
        return self._look_up(cells, _with_parts(self.pattern, distinct))

    def _look_up(self, cells: pl.Series, split: pl.DataFrame) -> tuple[Ints, pl.Series, Floats]:
        rows = cells.alias("cell").to_frame().with_row_index("row")
        found = rows.join(split, on="cell", maintain_order="left").select("row", "part")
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
        return dict(_summed(_with_parts(self._pattern, self._distinct)).iter_rows())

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
        op = self._pattern.op
        if not parts:
            return {}
        if op == "in network" or self._pattern.columns[0].kind == "list":
            return self._exact
        found = occurrences(op, self._folded["cell"], list(map(str, parts)))
        return dict(_summed(self._folded.select("count", part=found)).iter_rows())


def split_counts(rows: Ints, is_marked: Bools, count: int) -> tuple[Ints, Ints]:
    """Count the parts of each of so many rows: those that are marked, and the others."""
    marked = np.bincount(rows[is_marked], minlength=count)
    return marked, np.bincount(rows, minlength=count) - marked


def _with_parts(pattern: Feature, distinct: pl.DataFrame) -> pl.DataFrame:
    return distinct.with_columns(part=parts_of(pattern, distinct["cell"]))


def _summed(lists: pl.DataFrame) -> pl.DataFrame:
    return (
        lists.select("count", "part")
        .explode("part")
        .drop_nulls()
        .group_by("part")
        .agg(pl.col("count").sum())
    )
