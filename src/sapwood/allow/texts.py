"""Tests of a text that keeps taking new values: what it is made of, and its fixed wording."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from sapwood.allow.limits import HIDING_COST, RARE, Alerts, Limit, MakeCondition, gain
from sapwood.base.arrays import Bools, Ints
from sapwood.base.secrets import MASK
from sapwood.rules.alphabet import CHARACTER_CLASSES, SEPARATOR, SEPARATOR_FIRST

_WORD = SEPARATOR.replace("[^", "[", 1)
_MOST_LISTED = 20  # separators, or wordings of one part
_RARELY_FIRST = 0.05  # paths and options begin with a separator, so that needs more support
_NEARLY_ALL = 0.98
_READ_TEXTS, _READ_PIECES = 400, 200  # from which the wording is learned


def beginnings(texts: pl.Series, words: int) -> pl.Series:
    """The first so many words of each text, with the mark after them. Null if it has no more."""
    earlier = f"(?:{SEPARATOR})?(?:{_WORD}{SEPARATOR}){{{words - 1}}}"
    return texts.str.extract(f"^({earlier}{_WORD}{SEPARATOR.removesuffix('+')})")


def fixed_parts(texts: pl.Series) -> Iterator[tuple[str, list[str]]]:
    """The parts that nearly all the texts word in one of a few ways, each with its test.

    The texts are read side by side, a word or a separator at a time. A part grows for as long
    as its wordings recur, and ends where they vary, as at a port or a masked secret.

    >>> lines = [f"Bad key for {user} port {n} ssh2" for n, user in enumerate(["al", "bo"] * 9)]
    >>> list(fixed_parts(pl.Series(lines)))
    [('starts with', ['Bad key for al port ', 'Bad key for bo port ']), ('ends with', [' ssh2'])]
    """
    some = texts.gather_every(len(texts) // _READ_TEXTS + 1)
    split = some.str.extract_all(f"{_WORD}|{SEPARATOR}").to_list()
    longest = max(map(len, split), default=0)
    op, part = "starts with", [""] * len(split)
    for at in range(min(longest, _READ_PIECES)):
        pieces = ["".join(text[at : at + 1]) for text in split]
        longer = [start + piece for start, piece in zip(part, pieces, strict=True)]
        if _recurring(longer):
            part = longer
            continue
        yield from _worded(op, part)
        op, part = "contains", pieces if _recurring(pieces) else [""] * len(split)
    reaches_end = op == "contains" and longest <= _READ_PIECES
    yield from _worded("ends with" if reaches_end else op, part)


def _recurring(wordings: Sequence[str]) -> list[str]:
    """The few wordings that nearly all the texts have, or none if there are no such."""
    counts = Counter(wordings).most_common(_MOST_LISTED)
    usual = {wording: count for wording, count in counts if count > 1 and MASK not in wording}
    return sorted(usual) if sum(usual.values()) >= _NEARLY_ALL * len(wordings) else []


def _worded(op: str, part: Sequence[str]) -> Iterator[tuple[str, list[str]]]:
    """Separators alone say no more than `consists of` does."""
    wordings = _recurring(part)
    if wordings and all(re.search(_WORD, wording) for wording in wordings):
        yield op, wordings


@dataclass(frozen=True)
class Composed:
    """Texts, by the items that `consists of` would need to let each through."""

    items: Sequence[str]
    needs: Ints  # a bit for each item, and the next one where no list of them would do
    make: MakeCondition

    @classmethod
    def of(cls, texts: pl.Series, is_false: Bools, make: MakeCondition) -> "Composed":
        runs = texts.str.extract_all(SEPARATOR).list.unique()
        counts = runs.filter(pl.Series(is_false)).explode().drop_nulls().alias("run").value_counts()
        counts = counts.filter(~pl.col("run").str.contains(r"[\x00-\x08]"))  # SQL cannot name all
        separators = (
            counts.sort(["count", "run"], descending=[True, False])["run"].head(55).to_list()
        )
        items = [*CHARACTER_CLASSES, SEPARATOR_FIRST, *separators]
        has = [texts.str.contains(f"[{ranges}]") for ranges in CHARACTER_CLASSES.values()]
        is_other = runs.list.eval(~pl.element().is_in(separators)).list.any()
        is_other |= ~(has[0] | has[1] | has[2])
        has += [texts.str.contains(f"^{SEPARATOR}"), *map(runs.list.contains, separators), is_other]
        bits = (
            found.fill_null(True).to_numpy().astype(np.int64) << at for at, found in enumerate(has)
        )
        return cls(items, sum(bits, np.zeros(len(texts), dtype=np.int64)), make)

    def split(self, alerts: Alerts) -> list[Limit]:
        """The usual items, less those that let through more anomalies than they are worth."""
        needs, false, true = alerts.by_value(self.needs)
        worth, tried = false - HIDING_COST * true, [self._usual(alerts)]
        while bits := [1 << at for at in range(len(self.items)) if tried[-1] >> at & 1]:
            passes = needs & ~tried[-1] == 0
            worst = min(bits, key=lambda bit: worth[passes & (needs & bit > 0)].sum())
            if worth[passes & (needs & worst > 0)].sum() >= 0:
                break
            tried.append(tried[-1] & ~worst)
        passing = [needs & ~allowed == 0 for allowed in tried]
        best = int(
            np.argmax([gain(false[rows].sum(), true[rows].sum(), alerts) for rows in passing])
        )
        limit = self._limit(tried[best], math.log(math.comb(tried[0].bit_count(), best)))
        return [limit] if limit else []

    def enclose(self, alerts: Alerts) -> Limit | None:
        limit = self._limit(self._usual(alerts))
        return limit if limit and alerts.false.keeps_most(limit) else None

    def _usual(self, alerts: Alerts) -> int:
        needs = self.needs[alerts.false.rows]
        needs, rows = np.unique(needs[needs >> len(self.items) == 0], return_counts=True)
        counts = np.array([rows[needs >> at & 1 > 0].sum() for at in range(len(self.items))])
        least = np.array(
            [_RARELY_FIRST if item == SEPARATOR_FIRST else RARE for item in self.items]
        )
        usual = np.flatnonzero(counts >= np.maximum(2, least * rows.sum()))
        commonest = usual[np.argsort(-counts[usual], kind="stable")][:_MOST_LISTED]
        return sum(1 << int(at) for at in commonest)

    def _limit(self, allowed: int, choices: float = 0.0) -> Limit | None:
        items = [item for at, item in enumerate(self.items) if allowed >> at & 1]
        if not set(items) & CHARACTER_CLASSES.keys():
            return None
        condition = self.make("consists of", items)
        return Limit((condition,), lambda rows: self.needs[rows] & ~allowed == 0, choices)
