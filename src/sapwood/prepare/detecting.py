"""Which rows are anomalies, where scores or a detector say so."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import polars as pl

from sapwood.base.arrays import Floats
from sapwood.base.notes import Note, NoteTemplate, Severity
from sapwood.base.running import Run, stage
from sapwood.base.table import Table
from sapwood.detect.actions import Log, as_log
from sapwood.detect.builtin import NAME, RowScorer
from sapwood.detect.cases import NO_CASE, Cases
from sapwood.detect.context import detector_windows
from sapwood.detect.fitted import fitted_columns
from sapwood.detect.log import find_cases, with_lone_rows
from sapwood.detect.models import run_detector
from sapwood.detect.probing import Detector, Probes
from sapwood.detect.rescoring import as_detector
from sapwood.detect.scores import SCORE, as_score_table, as_scores, flag_by_scores
from sapwood.engines.population import Population
from sapwood.features.feature import Feature
from sapwood.prepare.flagging import UNJUDGED, as_column, only_judged, weighted
from sapwood.prepare.request import Request
from sapwood.read.frames import select_native
from sapwood.read.sheet import Sheet
from sapwood.rules.condition import Condition
from sapwood.rules.rule import PlainRule
from sapwood.rules.window import Window
from sapwood.schema.context import wants_context
from sapwood.schema.roles import Flaw, Role
from sapwood.schema.schema import Schema

_ENTITY_ROWS = 200_000  # on which the detector's windows are chosen
_CASE_ROWS = 5_000_000  # from DuckDB or Spark
_IN_A_CASE = 1_000  # added to the score of a row

SOME_ENTITIES = NoteTemplate(
    Severity.WARNING,
    "Cases were sought among {rows:,} of the rows, and the others were judged one by one. To cover "
    "them all, give a part of the log at a time.",
)
CANNOT_SCORE = NoteTemplate(
    Severity.INFO,
    "{name} cannot score new rows, so importance and counterfactuals come from the normal rows.",
)


@dataclass(frozen=True)
class Detected:
    population: Population
    by: str  # which rows were taken as anomalies, in words
    detector: Detector | None = None  # if it can be asked about other rows
    windows: list[Window] = field(default_factory=list)  # that it looked at
    only_noise: bool = False  # the flagged rows are no odder than chance would make some
    cases: Cases | None = None  # of a log, where the built-in detector flagged it


def by_scores(rows: Population, request: Request, notes: list[Note]) -> Detected:
    given = request.options["scores"]
    population, name = as_column(rows, given, "score")
    if not isinstance(given, str):
        population = population.with_columns(lambda t: as_score_table(as_scores(t.cells[name])))
    column, source = (name, name) if isinstance(given, str) else (SCORE, "score")
    population = weighted(population, request.options)
    population, by = flag_by_scores(population, column, request.options, notes, source)
    return Detected(_only_scored(population, column, request, notes).only(rows.columns), by)


def _only_scored(rows: Population, column: str, request: Request, notes: list[Note]) -> Population:
    unscored = PlainRule([Condition(column, "is missing", kind="number")])
    if not (count := int(rows.tally([unscored]).matched.sum())):
        return rows
    notes.append(UNJUDGED(what="score", count=count))
    return only_judged(rows, column, request.options)


def by_model(rows: Population, sheet: Sheet, request: Request, notes: list[Note]) -> Detected:
    """The caller's model gets the caller's own columns."""
    table, names = rows.glance(), _columns_for_model(rows, sheet, request)
    hidden = [name for name in names if request.aside.get(name) not in (None, Flaw.SAVED_INDEX)]
    typed = table.select(names).cells | {name: _as_numbers(table.cells[name]) for name in hidden}
    alone = _without(sheet, [name for name in sheet.cells if name not in names])
    data = partial(_in_order, alone, typed, names)
    with stage("Running the detector"):
        answer = run_detector(data(), table.height, request.options, request.run.seed, notes)
    marked, name = as_column(rows, np.array(answer.flags), "flag")
    population = weighted(marked.flagged_among(name, [True]), request.options)
    if (oddness := answer.oddness) is not None:
        scored = population.with_columns(lambda _: as_score_table(oddness))
        population = _only_scored(scored, SCORE, request, notes)
    population = population.only(rows.columns)
    if answer.score is None:
        notes.append(CANNOT_SCORE(name=answer.name))
        return Detected(population, answer.flagged_by)
    detector = as_detector(answer, data, names, [name not in sheet.index for name in names])
    if hidden:
        shown = [name for name in names if name not in hidden]
        detector = replace(detector, columns=shown, oddness=partial(_altering, detector, shown))
    return Detected(population, answer.flagged_by, detector)


def _columns_for_model(rows: Population, sheet: Sheet, request: Request) -> list[str]:
    """Those that it was fitted on, by name or by number, or else all that have no other use."""
    own, aside = [name for name in rows.columns if name in sheet.cells], request.aside
    seen = () if sheet.native is None else request.row_numbers  # a fitted model has seen them
    usable = [name for name in own if name not in aside or name in seen]
    names, count = fitted_columns(request.options["detector"])
    if names and {*names} <= {*own} - sheet.index:
        return names
    with_ignored = [name for name in own if name in usable or aside[name] == Role.IGNORED]
    numbers = [name for name in usable if rows.columns[name].kind == "number"]
    fitting = (n for n in (usable, with_ignored, numbers) if len({*n} - sheet.index) == count)
    return next(fitting, usable)


def _as_numbers(cells: pl.Series) -> pl.Series:
    """In a file, a column that is set aside is left as text."""
    numbers = cells.cast(pl.Float64, strict=False) if cells.dtype == pl.String else cells
    return numbers if numbers.count() == cells.count() else cells


def _in_order(sheet: Sheet, typed: dict[str, pl.Series], names: list[str]) -> Any:
    data = select_native(sheet, typed, names)
    if names == [name for name in sheet.cells if name in names]:
        return data
    return nw.from_native(data).select(names).to_native()


def _altering(detector: Detector, columns: list[str], probes: Probes) -> Floats:
    """The detector's oddness where probes alter only these of its columns."""
    return detector.oddness(probes.widened(np.isin(detector.columns, columns)))


def _without(sheet: Sheet, names: list[str]) -> Sheet:
    """The detector is kept for later questions, and must not keep an ignored column with it."""
    kept = sheet.without(names)
    if sheet.native is None or not names:
        return kept
    native = select_native(sheet, sheet.cells, list(kept.cells))
    return replace(kept, native=None if isinstance(sheet.native, dict | list) else native)


def by_built_in(rows: Population, schema: Schema, request: Request, notes: list[Note]) -> Detected:
    """In a log, flag the cases and the rows that stand out. In a table, flag the top rows."""
    options, run, log, cases, windows = request.options, request.run, None, None, []
    if schema.who_and_when.clock and wants_context(options):
        sample = _whole_entities(rows, schema, _ENTITY_ROWS)
        log = as_log(sample, schema)
        cases = _cases_in(rows, schema, log, request, notes) if log else None
        windows = detector_windows(sample, schema, has_cases=bool(cases and cases.each))
    rows, terms = rows.with_windows(windows), list(map(Feature.of_window, windows))
    by_evidence = log is not None and options["top"] is None and options["threshold"] is None
    model = RowScorer(
        rows.glance(), schema, terms, log if by_evidence else None, run, request.guard
    )

    batch_run = run if rows.has_positions else replace(run, n_jobs=1)
    scored = rows.with_columns(partial(_scores, model, cases, batch_run))
    limit: Callable[[], float] = float
    if by_evidence:
        flagged, by = scored.flagged_where(Condition(SCORE, ">", limit())), f"by {NAME}"
    else:
        flagged, by = flag_by_scores(scored, SCORE, options, notes, NAME)
        limit = partial(_limit, scored.only([SCORE]), int(flagged.totals[1]))
    oddness = partial(model.oddness, run=run)
    detector = Detector(
        NAME, model.columns, oddness, limit, not by_evidence, odd_cells=model.odd_cells
    )

    alone = flagged.unmatched_by([PlainRule([Condition(SCORE, ">=", _IN_A_CASE)])])
    names = [
        *model.columns,
        SCORE,
        *(field.name for field in ((log.clock, *log.keys) if log else ())),
    ]
    alerts = alone.anomaly_columns(list(dict.fromkeys(names)), _ENTITY_ROWS).table
    only_noise = not flagged.totals[1]
    if not (by_evidence or only_noise) and alone.totals[1] == flagged.totals[1]:
        only_noise = model.finds_only_noise(alerts, int(rows.totals.sum()))
    if cases and alerts.height:
        scores = alerts.cells[SCORE].to_numpy()
        cases = with_lone_rows(cases, alerts, scores, model.odd_cells(alerts))
    return Detected(flagged.only(rows.columns), by, detector, windows, only_noise, cases)


def _whole_entities(rows: Population, schema: Schema, most: int) -> Table:
    clock, keys = schema.who_and_when.clock, schema.who_and_when.keys
    assert clock
    return rows.whole_entities(keys[0].name if keys else None, clock.name, most).table


def _cases_in(
    rows: Population, schema: Schema, log: Log, request: Request, notes: list[Note]
) -> Cases:
    """Only the few columns that cases need are fetched, and from an engine only so many rows."""
    needed = [field.name for field in (log.clock, *schema.who_and_when.keys)]
    narrow = rows.only(dict.fromkeys([*needed, *(actions.name for actions in log.actions)]))
    table = _whole_entities(narrow, schema, max(_CASE_ROWS, rows.glance().height))
    if table.height < rows.height:
        notes.append(SOME_ENTITIES(rows=table.height))
    with stage("Comparing cases"):
        return find_cases(table, log, request.guard)


def _scores(model: RowScorer, cases: Cases | None, run: Run, table: Table) -> Table:
    """The rows of cases come first, case by case. Within one, their own scores order them."""
    scores = model.scores(table, run)
    if cases:
        places = cases.of(table)
        surprises = np.array([*(case.surprise for case in cases.each), 0])
        lifted = _IN_A_CASE + surprises[places] + scores / _IN_A_CASE
        scores = np.where(places == NO_CASE, scores.clip(max=_IN_A_CASE - 1), lifted)
    return as_score_table(scores)


def _limit(scored: Population, flagged: int) -> float:
    """The highest score of a row that was not flagged."""
    return scored.nth(SCORE, flagged + 1, descending=True)
