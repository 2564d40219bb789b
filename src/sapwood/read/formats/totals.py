"""Rows that sum up the rows above them. A word such as "total" is not enough: they must add up."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import islice

import numpy as np
import polars as pl

from sapwood.base.arrays import Floats
from sapwood.read.formats.header import is_figure, is_gap, is_number
from sapwood.read.spelling.numbers import read_numbers

_TOTAL = r"(?:grand |sub-?)?totals?|totale|totaal|totalt|summe|gesamt|celkem|итого|合計|合计"
_STATISTICS: dict[str, Sequence[Callable[[Floats], float]]] = {
    f"{_TOTAL}|sum": [np.sum],
    "average|avg|mean": [np.mean],
    "median": [np.median],
    "min|minimum": [np.min],
    "max|maximum": [np.max],
    "count": [len],
    "std|stdev": [np.std, lambda values: float(np.std(values, ddof=min(1, len(values) - 1)))],
}
_SUMMARY = "|".join(_STATISTICS)
_SUBTOTAL = rf"(?i)^(.{{1,30}} )?({_TOTAL})(\W*| for .*|:.*| \(.*)$"  # not "total loss"
_ONE_WORD = re.compile(rf"({_SUMMARY})\W*", re.IGNORECASE)
_COLUMNS_TRIED = 4  # the first ones, where a row says what it is
_FIGURES_TRIED = 8
_FOOT_ROWS, _LAST_ROWS = 8, 20
_FEWEST_ROWS = 4  # above a foot
_FEWEST_UNNAMED = 8  # numbers, for a sum with no word beside it: among fewer, sums coincide

Cells = Sequence[str | None]


def find_totals(body: pl.DataFrame, *, has_head: bool, has_foot: bool) -> pl.Series:
    """Marks the subtotals, and the totals and remarks at the foot. The cells are trimmed text.

    A batch that lacks the head of its file cannot add up all that a total at the foot does.
    """
    totals = _subtotals(body)
    if has_foot:
        rest = body.filter(~totals) if totals.any() else body
        totals[totals.not_().arg_true().tail(_foot_rows(rest, has_head=has_head))] = True
    return totals


def _subtotals(body: pl.DataFrame) -> pl.Series:
    """Rows that say "total", and add up the rows since the last such row, or all those above."""
    first = pl.coalesce(body.columns[:_COLUMNS_TRIED])
    says = body.select(first.str.contains(_SUBTOTAL).fill_null(False))[:, 0]
    found = pl.repeat(False, body.height, eager=True)
    if not 0 < says.sum() < body.height / 3:
        return found
    # A metric named "total" may add up too, but it fills the columns that the other rows fill.
    always_filled = [column for column in body if not column.filter(~says).has_nulls()]
    places = says.arg_true().to_numpy().astype(np.int64)
    data, ends = _Numbers(body.filter(~says)), places - np.arange(len(places))
    for place, start, end in zip(places.tolist(), [0, *ends], ends, strict=False):
        if any(column[place] is None for column in always_filled):
            parts = (slice(start, end), slice(0, end))
            found[place] = any(data.agrees(body.row(place), [np.sum], part) for part in parts)
    return found if 2 * found.sum() >= len(places) else found & False  # else it is chance


def _foot_rows(body: pl.DataFrame, *, has_head: bool) -> int:
    """How many of the last rows sum the others up or remark on them."""
    last = body.tail(min(_FOOT_ROWS, max(0, body.height - _FEWEST_ROWS))).rows()
    numbers = _Numbers(body)
    # A total may stand under an average, so each row is set against the rows above the foot.
    for count in range(len(last), 0, -1):
        foot, above = last[-count:], slice(0, body.height - count)
        is_alone = count == 1
        if all(_is_foot(row, numbers, above, is_alone=is_alone, has_head=has_head) for row in foot):
            return count
    return 0


def _is_foot(
    row: Cells, numbers: "_Numbers", above: slice, *, is_alone: bool, has_head: bool
) -> bool:
    filled = {at: cell for at, cell in enumerate(row) if cell and not is_gap(cell)}
    words = {at: cell for at, cell in filled.items() if not is_figure(cell)}
    for place, cell in islice(words.items(), _COLUMNS_TRIED):
        named = [pattern for pattern in _STATISTICS if re.match(rf"(?i)({pattern})\b", cell)]
        if not named or (numbers.cells[above].to_series(place) == cell).any():
            continue
        statistics, is_sum = _STATISTICS[named[0]], bool(re.match(rf"(?i)({_TOTAL}|sum)\b", cell))
        # A user named Max may well tie with the greatest of some columns, or even of all.
        if statistics[0] in (np.min, np.max, np.median):
            is_apart = not is_alone or _lacks_text(row, numbers.cells[above])
            is_bare = len(words) == 1 and _ONE_WORD.fullmatch(cell) is not None
            return is_apart and is_bare and numbers.agrees(row, statistics, above, wholly=True)
        if len(words) == len(filled) == 1 and len(row) > 2:
            return _is_remark(place, numbers.cells[above])
        if not has_head and _ONE_WORD.fullmatch(cell) and is_sum:
            return _exceeds(row, numbers.cells[above])
        return numbers.agrees(row, statistics, above)
    if len(words) == len(filled) == 1 and len(row) > 2:
        ((place, cell),) = words.items()
        return bool(re.search(r"[^\W\d]{2}.* ", cell)) and _is_remark(place, numbers.cells[above])
    return numbers.are_sums(row, above)


def _is_remark(place: int, above: pl.DataFrame) -> bool:
    """Whether a row with only this cell lacks what every row of data has."""
    return any(not column.has_nulls() for at, column in enumerate(above) if at != place)


def _lacks_text(row: Cells, above: pl.DataFrame) -> bool:
    """Whether the row leaves empty a column in which every row of data has a name or the like."""
    empty = (column for column, cell in zip(above, row, strict=True) if not cell)
    return any(not column.has_nulls() and not is_number(column[-1]) for column in empty)


def _exceeds(row: Cells, above: pl.DataFrame) -> bool:
    """Whether the row has numbers, and each is larger than the last ones above it.

    Nearly every file ends in a row that fails this, which spares reading its columns.
    """

    def size(cell: str | None, mark: str) -> float:
        whole, _, fraction = (re.sub(r"\D", "", part) for part in (cell or "").partition(mark))
        return float(f"0{whole}.{fraction}")

    last = above.tail(_LAST_ROWS).rows()
    larger = [
        any(all(size(cell, mark) > size(other[at], mark) for other in last) for mark in ".,")
        for at, cell in _first_figures(row)
    ]
    return bool(larger) and all(larger)


def _first_figures(row: Cells) -> Iterator[tuple[int, str]]:
    figures = ((at, cell) for at, cell in enumerate(row) if cell and is_number(cell))
    return islice(figures, _FIGURES_TRIED)


class _Numbers:
    """A grid's columns as numbers, read only when a row has to be checked against them."""

    def __init__(self, cells: pl.DataFrame) -> None:
        self.cells = cells
        self._read: dict[tuple[int, str], Floats] = {}

    def agrees(
        self,
        row: Cells,
        statistics: Sequence[Callable[[Floats], float]],
        rows: slice,
        *,
        wholly: bool = False,
    ) -> bool:
        """One figure at least is such a statistic. Unless `wholly`, others may be averages."""
        matches = 0
        for readings in self._figures(row, rows):
            fits = [
                (f, v) for f, v, slack in readings for s in statistics if abs(f - s(v)) <= slack
            ]
            matches += any(figure != 0 for figure, _ in fits)
            is_plausible = (v.min() <= f <= v.max() or f in (len(v), 100) for f, v, _ in readings)
            if not fits and (wholly or not any(is_plausible)):
                return False
        return matches > 0

    def are_sums(self, row: Cells, rows: slice) -> bool:
        """Every figure is the sum of many numbers."""
        return _exceeds(row, self.cells[rows]) and all(
            any(
                abs(f - v.sum()) <= slack and np.count_nonzero(v) >= _FEWEST_UNNAMED
                for f, v, slack in readings
            )
            for readings in self._figures(row, rows)
        )

    def _figures(self, row: Cells, rows: slice) -> Iterator[list[tuple[float, Floats, float]]]:
        """For each of a row's numbers, by each decimal mark that reads it: the number, those
        above it, and how far rounding may have moved their sum."""
        for at, cell in _first_figures(row):
            readings = []
            for mark in self._marks(at, cell):
                figure, values = _number(cell, mark), self._column(at, mark)[rows]
                if figure is not None and len(values := values[~np.isnan(values)]):
                    decimals = len(re.sub(r"\D", "", cell.partition(mark)[2]))
                    noise = 0 if np.all(values == values.round()) else math.sqrt(len(values))
                    step = 10.0**-decimals
                    slack = step / 2 + min(step * noise, 1e-3 * abs(figure)) + 1e-9 * abs(figure)
                    readings.append((figure, values, slack))
            if readings:
                yield readings

    def _marks(self, at: int, cell: str) -> str:
        cells = [cell, *filter(None, self.cells.to_series(at).head(_LAST_ROWS))]
        return ".," if any(re.search(r",|^[1-9]\d{0,2}(\.\d{3})+$", c) for c in cells) else "."

    def _column(self, at: int, mark: str) -> Floats:
        if (at, mark) not in self._read:
            numbers = read_numbers(self.cells.to_series(at), mark, pl.Float64)
            self._read[at, mark] = numbers.to_numpy()
        return self._read[at, mark]


def _number(cell: str, mark: str) -> float | None:
    number: float | None = read_numbers(pl.Series([cell]), mark, pl.Float64)[0]
    return number
