"""Where scores are cut."""

import sys
from numbers import Integral
from typing import Any

import numpy as np
import polars as pl

from sapwood.base.arrays import Bools, Floats
from sapwood.base.errors import InputError
from sapwood.base.notes import Note, NoteTemplate, Severity
from sapwood.base.options import Options
from sapwood.base.table import Table
from sapwood.base.words import counted, exact, option
from sapwood.engines.memory import InMemory
from sapwood.engines.population import Population
from sapwood.rules.condition import Condition
from sapwood.rules.rule import PlainRule

DEFAULT_TOP = 0.01
SCORE = "__sapwood_score"  # the column of scores that are none of the data's own

TIES = NoteTemplate(
    Severity.INFO,
    "{tied:,} rows share the score at the cut, so {flagged:#row was/rows were} flagged, not "
    "{asked:,}.",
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


def flag_by_scores(
    population: Population, column: str, options: Options, notes: list[Note], source: str
) -> tuple[Population, str]:
    """The flagged rows, and in words which they are. Rows with equal scores get the same flag."""

    def count(*tests: tuple[str, Any]) -> list[int]:
        rules = [PlainRule([Condition(column, *test, kind="number")]) for test in tests]
        return list(population.tally(rules).matched.sum(axis=1).tolist())

    scored, odd, usual = count(("is present", None), ("in", -1), ("in", 1))
    if not scored:
        raise InputError("Every score is missing.")
    low, high = (population.nth(column, 1, descending=down) for down in (False, True))
    if scored > 1 and low == high:
        raise InputError("Every row has the same score, so none is odder than another.")
    beyond, reaching = ("<", "<=") if options["low"] else (">", ">=")
    if options["threshold"] is not None:
        test = Condition(column, reaching, _finite(options["threshold"]))
    elif odd + usual == scored:  # scikit-learn's verdicts, which are no ranking
        return population.flagged_where(Condition(column, "in", -1)), f"{source} = -1"
    else:
        asked = min(top_count(options, int(population.totals.sum())), scored)
        cut = _finite(population.nth(column, asked, descending=not options["low"]))
        fewer, more = count((beyond, cut), (reaching, cut))
        takes_ties = not fewer or (more < scored and more - asked <= asked - fewer)
        test = Condition(column, reaching if takes_ties else beyond, cut)
        if (flagged := more if takes_ties else fewer) != asked:
            notes.append(TIES(tied=more - fewer, flagged=flagged, asked=asked))
    return population.flagged_where(test), describe_cut(options, source)


def flag_scores(scores: Floats, options: Options, notes: list[Note]) -> Bools:
    """As `flag_by_scores`, for an array."""
    rows = InMemory.of(as_score_table(scores))
    flags = np.zeros(len(scores), dtype=bool)
    flags[flag_by_scores(rows, SCORE, options, notes, "")[0].anomalous_rows().positions] = True
    return flags


def as_score_table(scores: Floats) -> Table:
    return Table.of(SCORE, pl.Series(scores, dtype=pl.Float64, nan_to_null=True))


def _finite(score: float) -> float:
    return float(np.clip(score, -sys.float_info.max, sys.float_info.max))


def describe_cut(options: Options, source: str) -> str:
    if options["threshold"] is not None:
        return f"{source} {'<=' if options['low'] else '>='} {exact(options['threshold'])}"
    top = DEFAULT_TOP if options["top"] is None else options["top"]
    amount = f"{top:,}" if isinstance(top, Integral) else f"{top * 100:g}%"
    return f"the {'lowest' if options['low'] else 'top'} {amount} by {source}"
