"""What a column of strings holds, and the parts of a string that a rule may name."""

from typing import Literal, TypeAlias

import polars as pl

from sapwood.expr.addresses import IPV4_START, parse_addresses
from sapwood.expr.text import fold_case

Content: TypeAlias = Literal["addresses", "identifiers", "text", "open categories", "categories"]

_JUDGED = 2_000  # values
_ENOUGH_ROWS = 20  # with fewer, values can be all different by chance
_NEARLY_ALL = 0.95
_OPEN_ENDED = 0.1  # the chance that the next row has a value never seen
_LONGEST_AFFIX = 3  # in words

# A GUID is one token, or a part of it that has no digit would pass for a word.
_TOKEN = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[\p{L}\p{M}\p{N}]+"
_WORD = r"^(?:[\p{L}\p{M}]{3,24}|\p{L}{4,24}(?:2|3|4|6|32|64|256)|[\p{L}--\p{ascii}]{2})$"
_NUMBERED = r"^(\p{L}{4,24})[015789]$"  # worker7 is one of the workers
_NUMBER = r"(?:^|\P{L})\p{N}|\p{N}{3}|\p{N}\p{L}+\p{N}"  # unlike the 32 of system32
_PART, _BREAK = r"[^\s\\/.@:=?&\"']+", r"[\\/.@:]+"
_FUNCTION_WORDS = (
    "^(?:after|and|are|been|before|but|can|for|from|has|have|into|its|than|that|the|then|there"
    "|this|was|were|when|which|while|will|with|you|your)$"
)

# Networks that end with an octet, or with IPv6's usual blocks, read best and so come first.
IPV4_PREFIXES = (8, 16, 24, *(bits for bits in range(9, 31) if bits % 8), 32)
IPV6_PREFIXES = (16, 32, 48, 64, 24, 40, 56, 96, 112, 120, 128)


def content_of(strings: pl.Series) -> Content:
    """Open categories repeat, but new ones keep coming: paths, user agents, command lines."""
    strings = strings.drop_nulls()
    counts = strings.unique_counts()
    some = strings.gather_every(len(strings) // _JUDGED + 1)
    if len(some) and parse_addresses(some).count() >= 0.8 * len(some):
        return "addresses"
    if len(strings) < _ENOUGH_ROWS or (counts == 1).sum() < _OPEN_ENDED * len(strings):
        return "categories"
    if len(counts) >= _NEARLY_ALL * len(strings):
        return "identifiers" if are_codes(some) else "text"
    is_prose = some.str.count_matches(r"\s+").to_numpy().mean() >= 3
    return "text" if is_prose and 2 * len(counts) >= len(strings) else "open categories"


def are_codes(strings: pl.Series) -> bool:
    """Most have a digit, and either no word or always the same one, as `user-17` has."""
    strings = strings.drop_nulls().gather_every(len(strings) // _JUDGED + 1)
    if 2 * strings.str.contains(r"\d").sum() < len(strings):
        return False
    counts = words_in(strings).explode().drop_nulls().unique_counts()
    recurring = counts.filter(counts > 1)
    return len(recurring) < 2 or 2 * recurring.sum() < len(strings)


def words_in(strings: pl.Series) -> pl.Series:
    r"""Each string's whole words in folded case, without numbers and identifiers.

    >>> words_in(pl.Series([r"C:\rundll32.exe for Job 77 a1f3 worker7"])).to_list()
    [['rundll32', 'exe', 'job', 'worker']]
    """
    token = pl.element()
    is_word = token.str.contains(_WORD) & ~token.str.contains(_FUNCTION_WORDS)
    tokens = fold_case(strings).str.extract_all(_TOKEN)
    tokens = tokens.list.eval(token.str.replace(_NUMBERED, "$1"))
    return tokens.list.filter(is_word).list.unique(maintain_order=True)


def affixes_of(strings: pl.Series, op: str) -> pl.Series:
    """The first or the last parts of a path, a file name or a domain, with their separator.

    >>> affixes_of(pl.Series(["/usr/bin/run.sh"]), "ends with").to_list()
    [['.sh', '/run.sh', '/bin/run.sh']]
    """
    pattern = (
        f"^((?:{_BREAK})?(?:{_PART}{_BREAK}){{N}})"
        if op == "starts with"
        else f"((?:{_BREAK}{_PART}){{N}})$"
    )
    lengths = range(1, _LONGEST_AFFIX + 1)
    found = (pl.first().str.extract(pattern.replace("N", str(words))) for words in lengths)
    affixes = fold_case(strings).alias("text").to_frame().select(pl.concat_list(found))
    return affixes.to_series().list.filter(~pl.element().str.contains(_NUMBER))


def prefixes_of(address: int) -> tuple[int, ...]:
    """The networks to try for a parsed address, in bits, from the one that reads best."""
    is_ipv4 = address >> 32 == IPV4_START >> 32
    return tuple(96 + bits for bits in IPV4_PREFIXES) if is_ipv4 else IPV6_PREFIXES
