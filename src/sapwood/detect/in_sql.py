"""Labels and scores as SQL that says whether a row is an anomaly."""

from typing import Any

from sapwood.base.errors import InputError
from sapwood.base.notes import Note
from sapwood.base.options import Options
from sapwood.base.words import option
from sapwood.detect.scores import check_scores, tie_note, top_count
from sapwood.engines.engine import ROW, Engine
from sapwood.export.dialects import DIALECTS
from sapwood.export.sql import rule_sql
from sapwood.rules.condition import Condition
from sapwood.rules.label_choice import LabelChoice

_MOST_LABELS = 10_000


def count_labels_in(engine: Engine, column: str) -> dict[object, int]:
    name = DIALECTS[engine.dialect].name(column)
    groups = engine.select(f"{name} AS c0, COUNT(*) AS c1", f"GROUP BY 1 LIMIT {_MOST_LABELS + 1}")
    if groups.height > _MOST_LABELS:
        raise InputError(
            f"{column!r} has over {_MOST_LABELS:,} values. "
            f"If they are scores, use {option('scores')}."
        )
    return dict(groups.iter_rows())


def labels_sql(engine: Engine, column: str, values: dict[object, int], choice: LabelChoice) -> str:
    anomalous: list[Any] = [value for value in values if choice.is_anomalous(value)]
    odd = [value if isinstance(value, str | int | float) else float(value) for value in anomalous]
    return rule_sql([Condition(column, "in", odd)], engine.dialect) if odd else "(1 = 0)"


def scores_sql(engine: Engine, column: str, options: Options, notes: list[Note]) -> str:
    dialect = DIALECTS[engine.dialect]
    score = dialect.as_double(dialect.name(column))
    scored = f"NOT isnan({score})"
    valid = f"CASE WHEN {scored} THEN {score} END"
    rows, present, low, high = engine.select(
        f"COUNT(*) AS c0, COUNT({valid}) AS c1, MIN({valid}) AS c2, MAX({valid}) AS c3"
    ).row(0)
    check_scores(rows - present, rows, all_equal=present > 1 and low == high, notes=notes)
    beyond = "<" if options["low"] else ">"
    if options["threshold"] is not None:
        cut = dialect.number(float(options["threshold"]))
        return f"COALESCE({scored} AND {score} {beyond}= {cut}, FALSE)"
    value, row = engine.nth(
        f"{score} AS c0, {ROW} AS c1",
        scored,
        not options["low"],
        min(top_count(options, rows), present),
    )
    cut = dialect.number(value)
    tied, taken = engine.select(
        f"COUNT(*) AS c0, count_if({ROW} <= {row}) AS c1", f"WHERE {score} = {cut}"
    ).row(0)
    notes += tie_note(int(tied), int(taken))
    # Row numbers slow a scan down, so they are used only where ties need them.
    test = (
        f"{score} {beyond}= {cut}"
        if tied == taken
        else f"({score} {beyond} {cut} OR ({score} = {cut} AND {ROW} <= {row}))"
    )
    return f"COALESCE({scored} AND {test}, FALSE)"
