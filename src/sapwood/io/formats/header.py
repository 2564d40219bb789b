"""Which of a file's first rows names the columns."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from sapwood.base.errors import InputError
from sapwood.base.notes import Note, NoteKind, Severity
from sapwood.base.words import counted, option

PREVIEW_ROWS = 200
_NUMBER = re.compile(r"[-+]?(\d[\d.,]*|[.,]\d+)([eE][-+]?\d+)?")

SKIPPED_TITLES = NoteKind(
    Severity.INFO,
    "Skipped {count:#row} above the header. If the header is elsewhere, set {--skip_rows}.",
)
NO_HEADER = NoteKind(
    Severity.INFO,
    "The first row holds data, so the columns are named x0, x1, … If it is the header, set "
    "{--skip_rows}.",
)


class Header(NamedTuple):
    names: list[str]
    first_data_row: int
    notes: list[Note]


def find_header(rows: Sequence[Sequence[str]], skip_rows: int | None) -> Header:
    """The header is the first row that fills most of the columns, unless it reads as data."""
    rows = [[cell.strip() for cell in row] for row in rows]
    written = [i for i, row in enumerate(rows) if any(row) and i >= (skip_rows or 0)]
    if not written:
        after = f" after the {counted(skip_rows, 'skipped row')}" if skip_rows else ""
        raise InputError(f"The file is empty{after}.")
    if skip_rows is not None:
        return Header(list(rows[written[0]]), written[0] + 1, [])

    fills = sorted(sum(map(bool, rows[i])) for i in written)
    usual = fills[len(fills) * 3 // 4]
    at = next(i for i in written if _fills_enough(rows[i], usual))
    at = _past_key_and_value_titles(rows, [i for i in written if i >= at], usual)
    notes = [SKIPPED_TITLES(count=at)] if at > written[0] else []
    if not _reads_as_data(rows[at], [rows[i] for i in written if i > at]):
        return Header(list(rows[at]), at + 1, notes)
    if notes:
        raise InputError(
            f"Cannot tell which row is the header: row {at + 1} holds data, and the rows above "
            f"it name too few columns. Set {option('skip_rows')} to the number of rows above it."
        )
    return Header([f"x{i}" for i in range(len(rows[at]))], at, [NO_HEADER(skip_rows=0)])


def _fills_enough(row: Sequence[str], usual: int) -> bool:
    # A lone name after a blank is the header of an index and one column; a title comes first.
    return sum(map(bool, row)) * 2 > usual or (usual == len(row) == 2 and not row[0])


def _past_key_and_value_titles(
    rows: Sequence[Sequence[str]], written: list[int], usual: int
) -> int:
    """In a narrow table, `Exported,2024-01-05` fills most columns. A fuller row of words wins."""
    for i in written[:10]:
        filled = [cell for cell in rows[i] if cell]
        if len(filled) >= usual:
            return written[0] if any(map(_NUMBER.fullmatch, filled)) or usual > 3 else i
        if not rows[i][0]:
            break
    return written[0]


def _reads_as_data(row: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    numbers = [i for i, cell in enumerate(row) if _NUMBER.fullmatch(cell)]
    named = [cell for cell in row if cell]
    counting = [row[i] for i in numbers] == [str(i) for i in range(len(numbers))]
    if not numbers or not below or (counting and (len(numbers) > 2 or len(numbers) == len(named))):
        return False  # pandas names an array's columns 0, 1, 2, …
    return not any(
        cell
        and not _NUMBER.fullmatch(cell)
        and all(i < len(other) and _NUMBER.fullmatch(other[i]) for other in below[:5])
        for i, cell in enumerate(row)
    )
