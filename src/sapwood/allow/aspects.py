"""The ways in which each column can say what a false alert is."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from enum import Enum, auto
from functools import partial
from typing import NamedTuple

import polars as pl

from sapwood.allow.limits import Composed, Limits, ListedValues, Ranged
from sapwood.base.arrays import Bools
from sapwood.base.table import Table
from sapwood.features.feature import Feature, Tie
from sapwood.features.thresholds import condition_on
from sapwood.rules.addresses import (
    IPV4_START,
    PRIVATE_NETWORKS,
    in_networks,
    network_of,
    parse_addresses,
)
from sapwood.rules.alphabet import SEPARATOR
from sapwood.rules.text import fold_case

_WORD = SEPARATOR.replace("[^", "[", 1)
_NETWORK_BITS = ((24, 64), (16, 48))  # of IPv4 and IPv6, the narrowest first
_PREFIX_WORDS = (3, 2, 1)
_MANY_TEXTS = 100
_OFTEN_NEW = 0.1


class Says(Enum):
    VALUE = auto()  # or a range or a network that it lies in
    BEGINNING = auto()
    COMPOSITION = auto()
    LENGTH = auto()
    HOUR = auto()


class Aspect(NamedTuple):
    column: str
    says: Says
    limits: Limits


def aspects_of(features: Sequence[Feature], table: Table, is_false: Bools) -> list[Aspect]:
    """By column, and then from the tightest. None is of dates, gaps or lists.

    A date does not recur, a gap may be a line that failed to parse, and a list that holds a
    harmless item may hold anything else.
    """
    aspects = []
    usable = [f for f in features if f.tied_to not in (Tie.DATES, Tie.PORTS) and not f.window]
    for name in sorted({f.names[0] for f in usable}):
        offered = [f for f in usable if f.names == (name,) and f.columns[0].kind != "list"]
        found = _column_aspects(offered, table, is_false) if offered else ()
        aspects += [Aspect(name, says, limits) for says, limits in found]
    hours = [aspect for aspect in aspects if aspect.says == Says.HOUR]
    return [aspect for aspect in aspects if aspect.says != Says.HOUR] + hours[:1]


def _column_aspects(
    features: Sequence[Feature], table: Table, is_false: Bools
) -> Iterator[tuple[Says, Limits]]:
    for feature in features:
        if feature.term == "hour":
            yield Says.HOUR, _ranged(feature, table)
    plain = [f for f in features if f.term == "column"]
    if not plain or plain[0].columns[0].kind not in ("text", "number", "boolean"):
        return
    whole = replace(plain[0], categorical=False, sentinels=())
    values, make = whole.values(table), partial(condition_on, whole)
    ops = {feature.op for feature in plain}
    if whole.is_amount and not all(feature.categorical for feature in plain):
        yield Says.VALUE, _ranged(whole, table)
        return
    yield Says.VALUE, ListedValues.of(values, "in", make)
    if "in network" in ops:
        stored = next(feature for feature in plain if feature.op == "in network")
        addresses = parse_addresses(values)
        for networks in (*(_networks(addresses, *n) for n in _NETWORK_BITS), _private(addresses)):
            yield Says.VALUE, ListedValues.of(networks, "in network", partial(condition_on, stored))
    elif "contains" in ops and _is_open(values.filter(pl.Series(is_false))):
        folded = fold_case(values)
        for words in _PREFIX_WORDS:
            before = f"(?:{SEPARATOR})?(?:{_WORD}{SEPARATOR}){{{words - 1}}}"
            start = f"^({before}{_WORD}{SEPARATOR.removesuffix('+')})"
            yield Says.BEGINNING, ListedValues.of(folded.str.extract(start), "starts with", make)
        yield Says.COMPOSITION, Composed.of(values, is_false, make)
        yield Says.LENGTH, replace(_ranged(replace(whole, term="length"), table), has_floor=False)


def _is_open(texts: pl.Series) -> bool:
    """Whether false alerts keep bringing new texts. If not, a new one should alert."""
    counts = texts.drop_nulls().unique_counts()
    return len(counts) > _MANY_TEXTS or (counts == 1).sum() > _OFTEN_NEW * texts.count()


def _ranged(feature: Feature, table: Table) -> Ranged:
    values = feature.values(table).cast(pl.Float64).to_numpy()
    return Ranged(values, partial(condition_on, feature))


def _networks(addresses: pl.Series, ipv4_bits: int, ipv6_bits: int) -> pl.Series:
    def network(address: int) -> str:
        is_ipv4 = IPV4_START <= address < IPV4_START + 2**32
        return network_of(address, 96 + ipv4_bits if is_ipv4 else ipv6_bits)

    known = {address: network(address) for address in addresses.drop_nulls().unique()}
    return pl.Series([known.get(address) for address in addresses], dtype=pl.String)


def _private(addresses: pl.Series) -> pl.Series:
    """The private network that each address is in, if any."""
    each = (pl.when(in_networks(addresses, [name])).then(pl.lit(name)) for name in PRIVATE_NETWORKS)
    return pl.select(pl.coalesce(each)).to_series()
