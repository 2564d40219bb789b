"""Rows below the header that are not data: the header again, and the totals of a sheet."""

import math
import re
from collections.abc import Sequence
from itertools import islice

import polars as pl

from sapwood.base.errors import InputError
from sapwood.base.notes import Note, NoteKind, Severity
from sapwood.base.words import shorten
from sapwood.read.formats.header import is_figure

_TOTAL = r"(?:grand |sub-?)?totals?|totale|totaal|totalt|summe|gesamt|celkem|итого|合計|合计"
_SUMMARY = rf"{_TOTAL}|sum|average|avg|mean|median|min|max|count|std"
_SUBTOTAL = rf"(?i)^(.{{1,30}} )?({_TOTAL})(\W*| for .*|:.*| \(.*)$"  # not "total loss"
_ONE_WORD = rf"(?i)({_SUMMARY})\W*"
_AROUND = '\ufeff" '
_COLUMNS_TRIED = 4  # the first ones, where a row says what it is
_FOOT_ROWS = 8
_FEWEST_ADDED = 4

REPEATED_HEADER = NoteKind(Severity.INFO, "Skipped {count:#row} in which the header is repeated.")
TOTALS = NoteKind(Severity.INFO, "Skipped {count:#row} of totals or remarks, such as {row!r}.")


def without_stray_rows(
    body: pl.DataFrame, above: Sequence[Sequence[str]], notes: list[Note], *, has_foot: bool
) -> pl.DataFrame:
    """`above` is all that the file has before its data. `body` is trimmed text."""
    if body.width < 2 or not body.height:
        return body
    if (repeats := _repeats(body, above)).any():
        notes.append(REPEATED_HEADER(count=repeats.sum()))
        body = body.filter(~repeats)
    totals = _subtotals(body)
    if has_foot:
        rest = totals.not_().arg_true()
        totals[rest.tail(_foot_rows(body.filter(~totals) if totals.any() else body))] = True
    if totals.any():
        row = shorten(", ".join(filter(None, body.filter(totals).row(-1))), 40)
        notes.append(TOTALS(count=totals.sum(), row=row))
        return body.filter(~totals)
    return body


def added_up(notes: Sequence[Note]) -> list[Note]:
    """The notes of all of a file's batches, each once, with the skipped rows counted in all."""
    merged = [note for note in dict.fromkeys(notes) if note.kind not in (REPEATED_HEADER, TOTALS)]
    for kind in (REPEATED_HEADER, TOTALS):
        facts = [dict(note.facts) for note in notes if note.kind == kind]
        count = sum(fact["count"] for fact in facts)
        merged += [kind(**last | {"count": count}) for last in facts[-1:]]
    return merged


def _repeats(body: pl.DataFrame, above: Sequence[Sequence[str]]) -> pl.Series:
    """Files that were joined bring their headers along, and their byte-order marks."""
    written = ([_plain(cell) for cell in row] for row in above if len(row) == body.width)
    heads = [row for row in written if any(cell and not is_figure(cell) for cell in row)]
    if not heads:
        return pl.repeat(False, body.height, eager=True)
    suspects, repeats = body.with_row_index("row"), []
    names = list({cell for row in heads for cell in row})
    longest = max(len(name.encode()) for name in names) + len(_AROUND.encode()) + 1
    for column in body.columns[:_COLUMNS_TRIED]:
        cell = pl.col(column).fill_null("").str
        suspects = suspects.filter(cell.len_bytes() <= longest)
        suspects = suspects.filter(cell.strip_chars(_AROUND).str.to_lowercase().is_in(names))
    for position, *row in suspects.iter_rows():
        plain = [_plain(cell) for cell in row]
        if plain in heads:
            repeats.append(position)
        elif any(sorted(plain) == sorted(head) for head in heads if all(head)):
            raise InputError(
                f"The header is repeated with its columns in another order: "
                f"{shorten(', '.join(row))}. Put the joined files in a folder, and give that."
            )
    return pl.repeat(False, body.height, eager=True).scatter(repeats, True)


def _plain(cell: str | None) -> str:
    return (cell or "").strip(_AROUND).lower()


def _subtotals(body: pl.DataFrame) -> pl.Series:
    """Rows that say "total" and leave a column empty that every other row fills."""
    gapped = [column for column in body if column.has_nulls()]
    totals = pl.repeat(False, body.height, eager=True)
    first = pl.coalesce(body.columns[:_COLUMNS_TRIED])
    says = body.select(first.str.contains(_SUBTOTAL).fill_null(False))[:, 0] if gapped else totals
    if 0 < says.sum() < body.height / 3:
        for column in gapped:
            if not column.filter(~says).has_nulls():
                totals |= says & column.is_null()
    return totals


def _foot_rows(body: pl.DataFrame) -> int:
    """How many of the last rows sum the others up or remark on them."""
    most = min(_FOOT_ROWS, max(0, body.height - _FEWEST_ADDED))
    return next((n for n in range(most) if not _is_foot(body.row(-n - 1), body[: -n - 1])), most)


def _is_foot(row: Sequence[str | None], above: pl.DataFrame) -> bool:
    filled = {at: cell for at, cell in enumerate(row) if cell}
    at, first = next(iter(filled.items()))
    for place, cell in islice(filled.items(), _COLUMNS_TRIED):
        if _names_a_summary(cell, above.to_series(place), is_full=all(row)):
            return True
    if len(filled) == 1 and len(row) > 2 and re.search(r"[^\W\d]{2}.* ", first):
        return any(not column.head(-_FOOT_ROWS).has_nulls() for column in above.drop(f"c{at}"))
    figures = [at for at, cell in filled.items() if is_figure(cell)]
    return bool(figures) and all(_is_sum(filled[at], above.to_series(at)) for at in figures)


def _names_a_summary(cell: str, column: pl.Series, *, is_full: bool) -> bool:
    """Max may be a person and Total a firm, so the word alone is not enough."""
    if not re.match(rf"(?i)({_SUMMARY})\b", cell):
        return False
    if all(is_figure(above or "") for above in column.head(_FEWEST_ADDED)):
        return True
    if not re.fullmatch(_ONE_WORD, cell) or (column == cell).any():
        return False
    follows_one = bool(re.fullmatch(_ONE_WORD, column[-1] or ""))
    return not is_full or follows_one or bool(re.match(f"(?i){_TOTAL}", cell))


def _is_sum(cell: str, column: pl.Series) -> bool:
    def values(text: pl.Series) -> pl.Series:
        return text.str.replace_all(r"[^\d.-]", "").cast(pl.Float64, strict=False).fill_null(0)

    total, last = values(pl.Series([cell]))[0], values(column.tail(100))
    if not total or (last.abs() >= abs(total)).any():  # spares adding up a long column
        return False
    added = values(column)
    if (added != 0).sum() < 2 * _FEWEST_ADDED:  # in a short column, sums coincide
        return False
    return math.isclose(total, added.sum(), rel_tol=1e-5)  # the values may be rounded
