"""Rows below the header that are not data: the header again, and the totals of a sheet."""

from collections import Counter
from collections.abc import Sequence

import polars as pl

from sapwood.base.errors import InputError
from sapwood.base.notes import Note, NoteTemplate, Severity
from sapwood.base.words import shorten
from sapwood.read.formats.header import is_figure
from sapwood.read.formats.totals import find_totals

_AROUND = '\ufeff" '
_COLUMNS_TRIED = 4  # the first ones, where a row says what it is

REPEATED_HEADER = NoteTemplate(
    Severity.INFO, "Skipped {count:#row} in which the header is repeated.", topic="repeated header"
)
TOTALS = NoteTemplate(Severity.INFO, "Skipped {count:#row} of totals or remarks.", topic="totals")
CONTINUED = NoteTemplate(
    Severity.INFO,
    "Joined {count:#line} of stack traces or other indented text to the line above; row numbers "
    "count the others.",
    topic="continued",
)


def without_stray_rows(
    body: pl.DataFrame,
    above: Sequence[Sequence[str]],
    notes: list[Note],
    *,
    has_head: bool,
    has_foot: bool,
) -> pl.DataFrame:
    """`above` is all that the file has before its data. `body` is trimmed text."""
    if body.width < 2 or not body.height:
        return body
    if (repeats := _repeats(body, above)).any():
        notes.append(REPEATED_HEADER(count=repeats.sum()))
        body = body.filter(~repeats)
    if (totals := find_totals(body, has_head=has_head, has_foot=has_foot)).any():
        notes.append(TOTALS(count=totals.sum()))
        return body.filter(~totals)
    return body


def added_up(notes: Sequence[Note]) -> list[Note]:
    """The notes of all of a file's batches, each once, with the skipped rows counted in all."""
    counts = Counter[NoteTemplate]()
    for note in notes:
        if note.template in (REPEATED_HEADER, TOTALS, CONTINUED):
            counts[note.template] += dict(note.facts)["count"]
    merged = [note for note in dict.fromkeys(notes) if note.template not in counts]
    return merged + [kind(count=count) for kind, count in counts.items()]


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
