"""Where scores are cut."""

from numbers import Integral

import numpy as np
import polars as pl

from sapwood.base.arrays import Bools, Floats
from sapwood.base.errors import InputError
from sapwood.base.notes import Note, NoteKind, Severity
from sapwood.base.options import Options
from sapwood.base.words import counted, exact, option

DEFAULT_TOP = 0.01

UNSCORED = NoteKind(Severity.INFO, "The score is missing in {count:#row}, taken as normal.")
TIES = NoteKind(
    Severity.INFO,
    "{tied:,} rows share the score at the cut; the first {taken:,} of them were flagged.",
)


def as_scores(values: pl.Series) -> Floats:
    numbers = values.cast(pl.Float64, strict=False) if not values.dtype.is_nested() else None
    if numbers is None or numbers.null_count() > values.null_count() or values.dtype.is_temporal():
        raise InputError(f"Scores must be numbers. For other values, use {option('labels')}.")
    return numbers.to_numpy()


def top_count(options: Options, rows: int) -> int:
    top = DEFAULT_TOP if options["top"] is None else options["top"]
    count = int(top) if isinstance(top, Integral) else max(1, int(top * rows + 0.5))
    if count >= rows:
        raise InputError(
            f"{option('top', top)} flags all {counted(rows, 'row')}, so none is left as normal."
        )
    return count


def check_scores(unscored: int, rows: int, *, all_equal: bool, notes: list[Note]) -> None:
    if unscored == rows:
        raise InputError("Every score is missing.")
    if all_equal:
        raise InputError("Every row has the same score, so none is odder than another.")
    if unscored:
        notes.append(UNSCORED(count=unscored))


def flag_scores(scores: Floats, options: Options, notes: list[Note]) -> Bools:
    """Flag scores at or beyond the threshold, or the top ones, with ties going by row order."""
    oddness = -scores if options["low"] else scores
    scored = oddness[~np.isnan(oddness)]
    all_equal = len(scored) > 1 and bool(scored.min() == scored.max())
    check_scores(len(scores) - len(scored), len(scores), all_equal=all_equal, notes=notes)
    if options["threshold"] is not None:
        return oddness >= (-options["threshold"] if options["low"] else options["threshold"])
    count = min(top_count(options, len(scores)), len(scored))
    cut = np.partition(scored, -count)[-count]
    flags: Bools = oddness > cut
    tied, room = np.flatnonzero(oddness == cut), count - int(flags.sum())
    flags[tied[:room]] = True
    notes += tie_note(len(tied), room)
    return flags


def tie_note(tied: int, taken: int) -> list[Note]:
    return [TIES(tied=tied, taken=taken)] if tied > taken else []


def describe_cut(options: Options, source: str) -> str:
    if options["threshold"] is not None:
        return f"{source} {'<=' if options['low'] else '>='} {exact(options['threshold'])}"
    top = DEFAULT_TOP if options["top"] is None else options["top"]
    amount = f"{top:,}" if isinstance(top, Integral) else f"{top * 100:g}%"
    return f"the {'lowest' if options['low'] else 'top'} {amount} by {source}"
