"""From a call's data and options to flagged rows and the features to explain them with."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, cast

import numpy as np
import polars as pl

from sapwood.base.arrays import Bools
from sapwood.base.errors import InputError
from sapwood.base.notes import Note, NoteKind, Severity
from sapwood.base.options import Options, as_names
from sapwood.base.running import Run, stage
from sapwood.base.table import Column, Table
from sapwood.base.words import counted, option
from sapwood.detect import builtin
from sapwood.detect.in_sql import count_labels_in, labels_sql, scores_sql
from sapwood.detect.labels import choose_labels, count_labels, flag_labels
from sapwood.detect.models import run_detector
from sapwood.detect.ordinary import ordinary_notes
from sapwood.detect.probing import Detector, highest_unflagged
from sapwood.detect.rescoring import as_detector
from sapwood.detect.scores import as_scores, describe_cut, flag_scores
from sapwood.engines.engine import SCORE
from sapwood.engines.in_sql import InEngine
from sapwood.engines.opening import Opened, belongs_outside, must_stay_outside, open_outside
from sapwood.engines.population import InMemory, Population
from sapwood.export.dialects import DIALECTS
from sapwood.features.feature import Feature
from sapwood.features.roles import IDENTIFIERS, Roles, assign_roles
from sapwood.features.suspects import gap_code_notes, leak_notes
from sapwood.prepare.request import Request
from sapwood.read.files import as_path
from sapwood.read.frames import declared_categories, is_path, open_sheet, select_native, to_series
from sapwood.read.sheet import Sheet
from sapwood.read.spelling.decide import Conventions
from sapwood.rules.label_choice import LabelChoice
from sapwood.rules.rule_set import Origin

_JUDGED_ROWS = 1_000  # of each kind

CANNOT_SCORE = NoteKind(
    Severity.INFO,
    "{name} cannot score new rows, so importance and counterfactuals come from the normal rows.",
)
MOSTLY_ANOMALIES = NoteKind(
    Severity.WARNING,
    "Most rows are anomalies ({flagged_by}). If that is the wrong way round, use {--anomaly}.",
)


@dataclass
class Study:
    request: Request
    population: Population
    roles: Roles
    flagged_by: str
    origin: Origin
    native: Any = None  # the caller's frame, whose kind results take
    notes: list[Note] = field(default_factory=list)
    detector: Detector | None = None  # if what flagged the rows can be asked about others

    @property
    def options(self) -> Options:
        return self.request.options

    @property
    def run(self) -> Run:
        return self.request.run

    @property
    def features(self) -> list[Feature]:
        return self.roles.features

    @property
    def kinds(self) -> dict[str, str]:
        return self.roles.kinds


def prepare(data: Any, request: Request) -> Study:
    flags, in_memory = request.options, request.for_forest
    by_column = flags["detector"] is None and all(
        given is None or isinstance(given, str) for given in (flags["labels"], flags["scores"])
    )
    if must_stay_outside(data) and (in_memory or not by_column):
        raise InputError(
            "A forest needs its rows in memory, not in a folder or in Spark."
            if in_memory
            else "For a folder or a Spark frame, labels and scores must be columns of the data."
        )
    outside = by_column and not in_memory and belongs_outside(data)
    study = _outside(data, request) if outside else _in_memory(data, request)
    normal, odd = study.population.totals
    if not odd or not normal:
        extent = "Every row" if odd else "No row"
        raise InputError(
            f"{extent} is an anomaly ({study.flagged_by}), so there is nothing to tell apart."
        )
    sample = study.population.sample()
    if (by_time := request.options["split_by"]) and sample.table.columns[by_time].kind not in (
        "number",
        "time",
    ):
        raise InputError(
            f"{option('split_by')} needs numbers or times, and {by_time!r} has neither."
        )
    study.notes += gap_code_notes(sample.table, study.features)
    if flags["labels"] is not None:
        study.notes += leak_notes(sample.table, study.features, sample.flags)
    elif flags["scores"] is not None or flags["detector"] is not None:
        thin = sample.thinned(_JUDGED_ROWS, request.run.random(10))
        study.notes += ordinary_notes(thin.table, study.features, thin.flags, low=flags["low"])
    if odd > normal:
        study.notes.append(MOSTLY_ANOMALIES(flagged_by=study.flagged_by))
    if is_path(data):
        study.origin = replace(study.origin, path=as_path(data).resolve())
    return study


def read_table(data: Any, request: Request, notes: list[Note]) -> tuple[Table, Conventions, Sheet]:
    """The typed table, its conventions of spelling, and the sheet that it was read from."""
    with stage("Reading"):
        sheet = open_sheet(data, request.options)
        if not sheet.height:
            raise InputError("The data has no rows.")
        options = request.options
        declared = set(declared_categories(data)) - set(as_names(options["numeric"]))
        options["categorical"] = (*as_names(options["categorical"]), *sorted(declared))
        notes += sheet.notes
        reader = request.reader(list(sheet.cells))
        notes += request.leave_out_index(sheet.row_numbers)
        return (*reader.table(sheet, notes), sheet)


def per_row(given: object, what: str, table: Table) -> pl.Series:
    """Labels or scores, given as a column's name or as one value for each row."""
    values = table.cells[given] if isinstance(given, str) else to_series(given)
    if len(values) != table.height:
        raise InputError(
            f"There are {counted(len(values), what)} for {counted(table.height, 'row')}."
        )
    return values


def read_labels(
    table: Table, flags: Options, earlier: LabelChoice | None
) -> tuple[Bools, LabelChoice, str]:
    labels = per_row(flags["labels"], "label", table)
    counts, column = (
        count_labels(labels),
        flags["labels"] if isinstance(flags["labels"], str) else None,
    )
    choice = choose_labels(counts, column, flags["anomaly"], flags["normal"], earlier, labels)
    return flag_labels(labels, counts, choice), choice, choice.describe(counts)


def labels_in_engine(
    opened: Opened, flags: Options, earlier: LabelChoice | None
) -> tuple[str, LabelChoice, str]:
    column = str(flags["labels"])
    counts = count_labels_in(opened.engine, column)
    choice = choose_labels(counts, column, flags["anomaly"], flags["normal"], earlier)
    return labels_sql(opened.engine, column, counts, choice), choice, choice.describe(counts)


def _in_memory(data: Any, request: Request) -> Study:
    notes: list[Note] = []
    table, conventions, sheet = read_table(data, request, notes)
    options, run = request.options, request.run
    roles = assign_roles(table, options, request.aside, guess_codes=not request.for_forest)
    notes += roles.notes
    choice, detector = None, None
    if options["labels"] is not None:
        flags, choice, flagged_by = read_labels(table, options, request.saved.origin.labels)
    elif options["detector"] is not None:
        flags, flagged_by, detector = _by_detector(sheet, table, request, notes)
    elif options["scores"] is not None:
        scores = as_scores(per_row(options["scores"], "score", table))
        flags, flagged_by = flag_scores(scores, options, notes), _describe_scores(options)
    else:
        model = _built_in(table, roles, run)
        scores = model.scores(table, run)
        flags, flagged_by = flag_scores(scores, options, notes), _describe_scores(options)
        detector = _as_detector(model, run, partial(highest_unflagged, scores, flags))
    population = InMemory.of(table, np.array(flags), run)
    origin = Origin(choice, conventions)
    return Study(request, population, roles, flagged_by, origin, sheet.native, notes, detector)


def _by_detector(
    sheet: Sheet, table: Table, request: Request, notes: list[Note]
) -> tuple[Bools, str, Detector | None]:
    expected = () if sheet.native is None else request.row_numbers  # a fitted model has seen them
    names = [name for name in table.cells if name not in request.aside or name in expected]
    data = partial(select_native, sheet, table.cells, names)
    with stage("Running the detector"):
        answer = run_detector(data(), table.height, request.options, request.run.seed, notes)
    if answer.score is None:
        notes.append(CANNOT_SCORE(name=answer.name))
        return answer.flags, answer.flagged_by, None
    given = [name not in sheet.index for name in names]
    return answer.flags, answer.flagged_by, as_detector(answer, data, names, given)


def _built_in(table: Table, roles: Roles, run: Run) -> builtin.BuiltInDetector:
    return builtin.BuiltInDetector(table, [*roles.features, *roles.patterns] or roles.dates, run)


def _as_detector(model: builtin.BuiltInDetector, run: Run, limit: Callable[[], float]) -> Detector:
    return Detector(builtin.NAME, model.columns, partial(model.oddness, run=run), limit)


def _describe_scores(options: Options) -> str:
    source = builtin.NAME if options["scores"] is None else "score"
    return describe_cut(
        options, options["scores"] if isinstance(options["scores"], str) else source
    )


def _outside(data: Any, request: Request) -> Study:
    opened = open_outside(data, request.options, request.reader)
    options, run = request.options, request.run
    engine, typing, notes, choice = opened.engine, opened.typing, list(opened.notes), None
    notes += request.leave_out_index(opened.row_numbers)
    model = None
    wanted = {options["check"], options["id"], options["split_by"], options["group"]}
    unused = set(as_names(options["ignore"])) - wanted
    names = [name for name in engine.names if name not in unused]
    if options["labels"] is not None:
        flag, choice, flagged_by = labels_in_engine(opened, options, request.saved.origin.labels)
    else:
        if options["scores"] is None:
            unflagged = InEngine(engine, "(1 = 0)", names, typing, run.seed)
            model = fitted = _built_in(unflagged.sample().table, _roles_in(unflagged, request), run)
            batch_run = run if engine.has_positions else replace(run, n_jobs=1)
            engine = engine.scored(lambda batch: fitted.scores(typing(batch), batch_run))
        flag = scores_sql(engine, str(options["scores"] or SCORE), options, notes)
        flagged_by = _describe_scores(options)
    population = InEngine(engine, flag, names, typing, run.seed)
    roles = _roles_in(population, request)
    origin = Origin(choice, opened.conventions)
    roles.kinds |= dict.fromkeys(unused, "ignored")
    detector = None
    if model:
        detector = _as_detector(model, run, partial(_sampled_limit, model, population, run))
    return Study(
        request, population, roles, flagged_by, origin, None, notes + roles.notes, detector
    )


def _sampled_limit(model: builtin.BuiltInDetector, population: Population, run: Run) -> float:
    sample = population.sample()
    return highest_unflagged(model.scores(sample.table, run), sample.flags)


def _roles_in(population: InEngine, request: Request) -> Roles:
    """Text that repeats in the whole can look all different in a sample, so ask the engine."""
    rows = int(population.totals.sum())
    if not rows:
        raise InputError("The data has no rows.")
    table, aside = population.sample().table, request.aside
    roles = assign_roles(table, request.options, aside, sampled_from=rows)
    doubtful = [name for name, flaw in roles.left_out.items() if flaw == IDENTIFIERS]
    if not doubtful or table.height == rows:
        return roles
    quoted = map(DIALECTS[population.engine.dialect].name, doubtful)
    shares = ", ".join(
        f"approx_count_distinct({name}) / COUNT({name}) AS c{at}" for at, name in enumerate(quoted)
    )
    repeating = [
        name
        for name, share in zip(doubtful, population.engine.select(shares).row(0), strict=True)
        if share < 0.5
    ]
    kept = (*as_names(request.options["keep"]), *repeating)
    return assign_roles(table, request.options | {"keep": kept}, aside, sampled_from=rows)


def grouped(study: Study, groups: object) -> Study:
    """A study in memory, with one group for each row as a further column."""
    rows, name = cast("InMemory", study.population), "group"
    while name in study.kinds:
        name += "_"
    cells = rows.table.cells | {name: to_series(groups).cast(pl.String)}
    table = Table(cells, rows.table.columns | {name: Column("text")}, rows.table.height)
    study.options["group"], study.kinds[name] = name, "group"
    return replace(study, population=replace(rows, table=table))
