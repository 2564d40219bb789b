"""The items that a list could name, and the cells that hold each."""

import string
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from ipaddress import IPv4Address
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from sapwood.base.arrays import Bools, Ints
from sapwood.base.table import distinct_rows
from sapwood.features.feature import Feature
from sapwood.features.strings import punctuated_words_in, spelled_parts
from sapwood.features.vocabulary import networks_of, occurrences
from sapwood.rules.addresses import (
    IPV4_START,
    PRIVATE_NETWORKS,
    in_networks,
    network_of,
    parse_addresses,
)
from sapwood.rules.text import fold_case
from sapwood.search.tuning import TUNING
from sapwood.stats.evidence import log_likelihood_ratio
from sapwood.stats.sampling import random_rows

_MOST_PARTS, _MOST_PHRASES, _MOST_NETWORKS = 2_000, 256, 500
_TOKENIZED = 3_000  # distinct strings of each side
_ALWAYS_TOKENIZED = 100  # the commonest


@dataclass(frozen=True, eq=False)
class CountedCells:
    """A column's different values. A value's place among them is its key."""

    cells: pl.Series
    keys: Ints  # of each row; -1 where it is missing
    odd: Ints  # the anomalies that have each
    rows: Ints
    without_secrets: Callable[[pl.Series], pl.Series]

    @classmethod
    def of(
        cls, values: pl.Series, flags: Bools, without_secrets: Callable[[pl.Series], pl.Series]
    ) -> "CountedCells":
        is_present = values.is_not_null().to_numpy()
        present = values.drop_nulls().alias("cell")
        originals, copied = distinct_rows(present)
        keys = np.full(len(values), -1)
        keys[is_present] = copied
        odd = np.bincount(copied[flags[is_present]], minlength=len(originals))
        return cls(present.gather(originals), keys, odd, np.bincount(copied), without_secrets)

    @cached_property
    def folded(self) -> pl.Series:
        return fold_case(self.cells)

    @cached_property
    def samples(self) -> list[pl.DataFrame]:
        """Some texts of the anomalies and of the normal rows: each `cell` with its `count`."""
        samples = []
        for counts in (self.odd, self.rows - self.odd):
            keys = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
            commonest, others = keys[:_ALWAYS_TOKENIZED], keys[_ALWAYS_TOKENIZED:]
            keys = np.r_[commonest, others[random_rows(len(others), _TOKENIZED)]]
            cells = self.without_secrets(self.cells.gather(keys))
            samples.append(pl.DataFrame({"cell": cells, "count": counts[keys]}))
        return samples


class Candidates(NamedTuple):
    """The cell `keys[n]` holds the item `held[n]`."""

    items: pl.Series
    ranks: Ints  # of two items that do equally well, the one with the lower is named
    keys: Ints
    held: Ints
    choices: int  # how many items there were, those that are not here included


def is_text_pattern(feature: Feature) -> bool:
    """Whether its items are parts of a text, in any case."""
    return feature.op not in ("", "in network") and feature.columns[0].kind == "text"


def candidates_of(feature: Feature, distinct: CountedCells, given: Sequence[Any]) -> Candidates:
    """The `given` parts of a text are among them, whatever their counts."""
    if not feature.op:
        keys = np.arange(len(distinct.cells))
        return Candidates(distinct.cells, np.zeros_like(keys), keys, keys, len(keys))
    if feature.private:
        return _private_network(distinct)
    if feature.op == "in network":
        return _networks(distinct)
    if is_text_pattern(feature):
        parts, choices = _parts(feature, distinct)
        spelled = pl.concat([pl.Series(given, dtype=pl.String), parts])
        return linked_parts(feature, distinct, spelled, choices)
    lists = distinct.cells.list.unique()
    items = lists.explode().drop_nulls().unique(maintain_order=True)
    return Candidates(items, np.zeros(len(items), np.int64), *_links(lists, items), len(items))


def _private_network(distinct: CountedCells) -> Candidates:
    """One item, which every private address holds."""
    keys = np.flatnonzero(in_networks(parse_addresses(distinct.cells), PRIVATE_NETWORKS))
    return Candidates(pl.Series(["private"]), np.zeros(1, np.int64), keys, np.zeros_like(keys), 1)


def _links(lists: pl.Series, items: pl.Series) -> tuple[Ints, Ints]:
    """The place of each list, once for each of the items that it holds, and that item's place."""
    pairs = lists.alias("item").to_frame().with_row_index("key").explode("item")
    places = items.alias("item").to_frame().with_row_index("held")
    pairs = pairs.join(places, on="item")
    return pairs["key"].to_numpy().astype(np.int64), pairs["held"].to_numpy().astype(np.int64)


def linked_parts(
    pattern: Feature, distinct: CountedCells, spelled: pl.Series, choices: int
) -> Candidates:
    """Find the cells that hold each of these parts of a text."""
    spelled = spelled.filter(fold_case(spelled).is_first_distinct())
    parts = fold_case(spelled)
    # A longer word says more, and a longer affix less than the last part of a path does.
    bare = parts.str.strip_chars() if pattern.names_words else parts
    lengths = bare.str.len_chars().to_numpy().astype(np.int64)
    ranks = -lengths if pattern.op == "contains" else lengths
    links = _links(occurrences(pattern.op, distinct.folded, parts.to_list()), parts)
    return Candidates(spelled, ranks, *links, choices)


def _parts(pattern: Feature, distinct: CountedCells) -> tuple[pl.Series, int]:
    """List the words, phrases or affixes that several anomalies have, in their commonest spelling.

    Also count those that there were to choose from.
    """
    none = pl.Series([], dtype=pl.String), 1
    if distinct.odd.sum() < 2:  # as in most columns of a log with many types of event
        return none
    odd = _counted_parts(pattern, distinct.samples[0], punctuated=pattern.names_words)
    if not (odd["count"] > 1).any():
        return none
    # Punctuated words take most of the time, and the normal rows' only add to the count.
    normal = _counted_parts(pattern, distinct.samples[1], punctuated=False)
    choices = pl.concat([odd["part"], normal["part"]]).n_unique()
    odd = odd.filter(pl.col("count") > 1)
    if pattern.phrases:  # there are many, and only one that marks anomalies can better a word
        usual = pl.col("part").replace_strict(normal["part"], normal["share"], default=0.0)
        odd = odd.filter(pl.col("share") > 2 * usual)
    elif pattern.names_words:  # `.env` says what "env" does, and is not found in "environment"
        word = pl.col("part").str.strip_chars(string.punctuation)
        punctuated = pl.col("count").filter(pl.col("part") != word).max().over(word).fill_null(0)
        odd = odd.filter(
            (pl.col("part") != word) | (punctuated < TUNING.absorbed * pl.col("count"))
        )
    odd = odd.head(_MOST_PHRASES if pattern.phrases else _MOST_PARTS)
    spaced = _spaced(odd, normal["part"]) if pattern.names_words else []
    return pl.concat([odd["spelling"], *spaced]), choices


def _spaced(odd: pl.DataFrame, normal: pl.Series) -> list[pl.Series]:
    """With a space before or after, the words that are in normal ones: "fail" in "failover"."""
    words = normal.filter(~normal.str.contains("[[:punct:]]"))
    found = pl.DataFrame(
        {"word": words, "part": occurrences("contains", words, odd["part"].to_list())}
    )
    inner = found.explode("part").filter(pl.col("part") != pl.col("word"))["part"]
    spellings = odd.filter(pl.col("part").is_in(inner.implode()))["spelling"]
    return [spellings + " ", " " + spellings]


def _counted_parts(pattern: Feature, sample: pl.DataFrame, *, punctuated: bool) -> pl.DataFrame:
    """Each folded `part`, the commonest first, with its `count`, `share` and `spelling`."""
    found = [spelled_parts(pattern, sample["cell"])]
    if punctuated:
        found.append(punctuated_words_in(sample["cell"]))
    spellings = pl.concat(sample.select("count", spelling=lists) for lists in found)
    spellings = spellings.explode("spelling").drop_nulls().group_by("spelling").agg(pl.sum("count"))
    spellings = spellings.with_columns(part=fold_case(spellings["spelling"]))
    commonest = spellings.sort("count", "spelling", descending=True)
    counts = commonest.group_by("part").agg(pl.sum("count"), pl.first("spelling"))
    counts = counts.with_columns(share=pl.col("count") / sample["count"].sum())
    return counts.sort("count", "part", descending=True)


def _networks(distinct: CountedCells) -> Candidates:
    """A network must hold several addresses, or it would only hide that a rule lists them."""
    members = networks_of(distinct.cells)
    keys = members["row"].to_numpy()
    networks = (
        members.with_columns(odd=distinct.odd[keys], rows=distinct.rows[keys])
        .group_by("start", "bits", "rank")
        .agg("row", pl.sum("odd", "rows"), pl.n_unique("address"), first=pl.min("row"))
        .filter((pl.col("bits") == 128) | (pl.col("address") > 2))
        .sort("rank", "start", "bits")
    )
    choices = len(networks)
    # Networks are nested, so two with as many addresses and one in common have the same ones.
    networks = networks.unique(["first", "address"], keep="first", maintain_order=True)
    odd, rows = networks["odd"].to_numpy(), networks["rows"].to_numpy()
    evidence = log_likelihood_ratio(odd, rows, distinct.odd.sum() / max(distinct.rows.sum(), 1))
    telling, common = (np.argsort(-by, kind="stable")[:_MOST_NETWORKS] for by in (evidence, rows))
    networks = networks[np.union1d(telling, common)]
    items = pl.Series(
        list(map(_network_name, networks["start"], networks["bits"])), dtype=pl.String
    )
    held = np.arange(len(items)).repeat(networks["row"].list.len().to_numpy())
    keys = networks["row"].explode().drop_nulls().to_numpy().astype(np.int64)
    return Candidates(items, networks["rank"].to_numpy().astype(np.int64), keys, held, choices)


def _network_name(start: int, bits: int) -> str:
    """As `network_of`, which is slow."""
    is_ipv4 = bits > 96 and start >> 32 == IPV4_START >> 32
    return f"{IPv4Address(start - IPV4_START)}/{bits - 96}" if is_ipv4 else network_of(start, bits)
