"""Rows' own values as text, with the parts that their rules match picked out."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import TypeAlias

import polars as pl

from sapwood.base.secrets import Guard
from sapwood.base.table import Table
from sapwood.base.words import exact, printable, rounded
from sapwood.reasons.evidence import as_written
from sapwood.rules.condition import Condition, lower, term_text
from sapwood.rules.evaluate import evaluate
from sapwood.rules.rule_set import by_column
from sapwood.rules.terms import TERMS, Term
from sapwood.rules.tests import Bound
from sapwood.rules.text import fold_case, folded

# Missing, a plain text, or pieces of one, of which every second is matched.
Excerpt: TypeAlias = str | list[str] | None

_LONGEST_PIECE = 1_000  # characters, in a column that is too large to show whole
_LARGEST_COLUMN = 3_000_000  # bytes
_MOST_MARKS = 20
_PATTERNS = {"contains": "{}", "starts with": r"\A(?:{})", "ends with": r"(?:{})\Z"}


class Cells:
    """A table's values as the page shows them, with any secrets masked."""

    def __init__(self, table: Table, guard: Guard) -> None:
        self._column = cache(lambda name: as_written(guard.masked(name, table.cells[name])))
        self._large = {
            name for name, cells in table.cells.items() if cells.estimated_size() > _LARGEST_COLUMN
        }

    def of(self, row: int, names: Iterable[str], passed: Sequence[Condition]) -> dict[str, Excerpt]:
        """A row's values in these columns, given the conditions that it passes."""
        marking = by_column(condition for condition in passed if condition.op in _PATTERNS)
        return {
            name: excerpt(self._column(name)[row], marking.get(name, ()), cut=name in self._large)
            for name in names
        }


def derived_values(conditions: Sequence[Condition], table: Table) -> dict[str, list[Excerpt]]:
    """Each row's value of the terms that are no plain column, such as `length(domain)`."""
    limits = [float(c.value) for c in conditions if c.op in Bound.ops and c.term != "column"]

    def shown(term: Term, value: object) -> Excerpt:
        if isinstance(value, float):
            return rounded(_without_float_error(value), *limits)[0]
        return None if value is None else term.value_text(value)

    return {
        term_text(c): [shown(TERMS[c.term], value) for value in evaluate(lower(c).value, table)]
        for c in conditions
        if c.term != "column"
    }


def _without_float_error(value: float) -> float:
    """308.7 − 300.1 comes out as 8.59999999999997."""
    return float(f"{value:.11g}") if abs(value) < 1e11 else value


def excerpt(value: object, conditions: Sequence[Condition] = (), *, cut: bool = False) -> Excerpt:
    r"""A value with every digit. With `cut`, a very long text loses its middle, and says so.

    >>> excerpt(r"C:\CMD.exe /c dir", [Condition("line", "contains", ["cmd", "dir"])])
    ['C:\\', 'CMD', '.exe /c ', 'dir', '']
    """
    if value is None:
        return None
    if isinstance(value, int | float):
        return exact(value)
    pieces = list(
        _items(value, conditions) if isinstance(value, list) else _words(exact(value), conditions)
    )
    if rest := pieces[2 * _MOST_MARKS :]:
        pieces[2 * _MOST_MARKS :] = ["".join(rest)]
    shown = [printable(_abridged(piece) if cut else piece) for piece in pieces]
    return shown if shown[1:] else shown[0]


def _words(text: str, conditions: Sequence[Condition]) -> Iterator[str]:
    end = 0
    if conditions:
        lowered = text.lower() if text.isascii() else fold_case(pl.Series([text]))[0]
        patterns = (
            _PATTERNS[condition.op].format(re.escape(part))
            for condition in conditions
            for part in folded(condition.value)
        )
        for found in re.finditer("|".join(sorted(patterns, key=len, reverse=True)), lowered):
            yield from (text[end : found.start()], text[found.start() : found.end()])
            end = found.end()
    yield text[end:]


def _items(items: Sequence[object], conditions: Sequence[Condition]) -> Iterator[str]:
    plain = "["
    for at, item in enumerate(items):
        plain += ", " * bool(at)
        if any(item in condition.value for condition in conditions):
            yield from (plain, exact(item))
            plain = ""
        else:
            plain += "missing" if item is None else exact(item)
    yield plain + "]"


def _abridged(text: str) -> str:
    kept = _LONGEST_PIECE // 2 - 50
    if len(text) <= _LONGEST_PIECE:
        return text
    return f"{text[:kept]} [… {len(text) - 2 * kept:,} characters …] {text[-kept:]}"
