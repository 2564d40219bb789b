"""From a call's data and options to flagged rows and the features to explain them with."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from narwhals.dependencies import is_pandas_dataframe, is_pyarrow_table

from sapwood.base.errors import InputError
from sapwood.base.notes import Note, NoteKind, Severity, topics_of
from sapwood.base.options import Options, as_names
from sapwood.base.running import Run
from sapwood.base.words import option
from sapwood.derive.fields.leaks import giving_away
from sapwood.detect.expression import parse_flag
from sapwood.detect.ordinary import ordinary_notes
from sapwood.detect.probing import Detector
from sapwood.engines.opening import load, must_stay_outside, open_population
from sapwood.engines.population import Population
from sapwood.features.column_kinds import Flaw, Role
from sapwood.features.feature import Feature
from sapwood.features.roles import Roles, assign_roles
from sapwood.features.suspects import leak_notes
from sapwood.prepare.clocks import on_saved_clocks
from sapwood.prepare.deriving import lines_of, with_line_fields
from sapwood.prepare.detecting import Detected, by_built_in, by_model, by_scores
from sapwood.prepare.flagging import flagged_by_labels, has_labels, weighted
from sapwood.prepare.request import Purpose, Request, as_spelled
from sapwood.read.files import as_path
from sapwood.read.frames import declared_categories, is_path
from sapwood.read.sheet import Sheet
from sapwood.read.spelling.decide import Conventions
from sapwood.rules.condition import fields_read
from sapwood.rules.rule import conditions_in, windows_in
from sapwood.rules.rule_set import Origin, columns_needed
from sapwood.rules.window import Window

_JUDGED_ROWS = 1_000  # of each kind
_SPLIT = "split into fields"

SAVED_INDEX = NoteKind(
    Severity.INFO, "Left out, as a saved index: {columns}. To use it, name it in {--keep}."
)
MOSTLY_ANOMALIES = NoteKind(
    Severity.WARNING,
    "Most rows are anomalies ({flagged_by}). If that is the wrong way round, use {--anomaly}.",
)


@dataclass(frozen=True)
class Study:
    request: Request
    population: Population
    roles: Roles
    flagged_by: str
    origin: Origin
    native: Any = None  # the caller's frame without its columns: results take its kind and index
    notes: list[Note] = field(default_factory=list)
    detector: Detector | None = None  # if what flagged the rows can be asked about others
    only_noise: bool = False  # the built-in detector's rows are the extremes that chance gives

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

    def with_windows(self, windows: Sequence[Window]) -> "Study":
        """With these as further columns and features."""
        new = [f for f in map(Feature.of_window, windows) if f not in self.features]
        roles = replace(self.roles, features=[*self.features, *new])
        return replace(self, population=self.population.with_windows(windows), roles=roles)


@dataclass(frozen=True)
class Columns:
    """Rows that have been read and derived, with the request as their columns settle it."""

    request: Request
    population: Population
    conventions: Conventions
    notes: list[Note]


def prepare(data: Any, request: Request) -> Study:
    """Read the data, derive further columns, flag the anomalies, and give each column its role."""
    loaded = _load(data, request)
    native = loaded.native if isinstance(loaded, Sheet) else None
    read = read_columns(loaded, _as_declared(request, loaded))
    request, options, notes = read.request, read.request.options, read.notes
    rows, labels, roles = read.population, None, None
    if has_labels(options) or request.purpose is Purpose.BASELINE:
        flagged = flagged_by_labels(rows, options, request.saved.origin.labels)
        found, labels = Detected(flagged.population, flagged.by), flagged.labels
    elif options["detector"] is not None:
        found = by_model(rows, loaded, request, notes)
    elif options["scores"] is not None:
        found = by_scores(rows, request, notes)
    else:
        rows = _usable(weighted(rows, options), request)
        roles = _roles(rows, request, list(read.population.columns))
        found = by_built_in(rows, roles, request, notes)
    population = _usable(found.population, request)
    if request.purpose is Purpose.UNCOVERED:
        population = population.unmatched_by(request.saved.rules)
    roles = roles or _roles(population, request, list(read.population.columns))
    path = as_path(data).resolve() if is_path(data) else None
    origin = Origin(labels, read.conventions, path, noted=frozenset(topics_of(notes)))
    hidden = read.population.columns.keys() - population.columns.keys() - {*request.row_numbers}
    notes = [n for n in notes if not n.columns or not hidden.issuperset(n.columns)] + roles.notes
    study = Study(
        request,
        population,
        roles,
        found.by,
        origin,
        _without_columns(native),
        notes,
        found.detector,
        found.only_noise,
    )
    return replace(study, notes=notes + _doubts(study)).with_windows(found.windows)


def _load(data: Any, request: Request) -> Any:
    options, given = request.options, (request.options["labels"], request.options["scores"])
    by_column = options["detector"] is None and all(isinstance(g, str | None) for g in given)
    if must_stay_outside(data) and request.purpose is Purpose.FOREST:
        raise InputError("A forest needs its rows in memory, not in a folder or in Spark.")
    if options["weight"] is not None and request.purpose is Purpose.FOREST:
        raise InputError(f"A forest takes no {option('weight')}; write the rows out.")
    if must_stay_outside(data) and not by_column:
        raise InputError(
            "For a folder or a Spark frame, labels and scores must be columns of the data."
        )
    is_whole = request.purpose in (Purpose.FOREST, Purpose.BASELINE)
    loaded = load(data, options, in_memory=is_whole or not by_column)
    if isinstance(loaded, Sheet) and not loaded.height:
        raise InputError("The data has no rows.")
    return loaded


def _as_declared(request: Request, loaded: Any) -> Request:
    """A frame can mark its categories, and a file its weights."""
    if not isinstance(loaded, Sheet):
        return request
    options = request.options
    declared = set(declared_categories(loaded.native)) - set(as_names(options["numeric"]))
    categories = (*as_names(options["categorical"]), *sorted(declared))
    weight = options["weight"] or (None if request.purpose is Purpose.FOREST else loaded.weights)
    return replace(request, options=options | {"categorical": categories, "weight": weight})


def read_columns(loaded: Any, request: Request) -> Columns:
    """The data's own columns, the fields of its lines, and the windows of any saved rules."""
    opened = open_population(loaded, request.options, request.reader)
    rows, notes = opened.population, list(opened.notes)
    saved = [field for c in conditions_in(request.saved.rules) for field in fields_read(c)]
    spelled = {as_spelled(name, rows.columns): name for name in columns_needed(saved)}
    rows = rows.renamed({n: name for n, name in spelled.items() if n != name and n in rows.columns})
    if request.purpose is not Purpose.FOREST:
        lines = request.possible_lines(list(rows.columns))
        rows = with_line_fields(rows, saved, lines, request.options, notes)
    request = request.settled(list(rows.columns), opened.row_numbers)
    notes += [SAVED_INDEX(*request.row_numbers)] if request.row_numbers else []
    rows = on_saved_clocks(rows, saved, notes)
    usable = [w for w in windows_in(request.saved.rules) if _can_derive(w, rows.columns)]
    return Columns(request, rows.with_windows(usable), opened.conventions, notes)


def _can_derive(window: Window, names: Collection[str]) -> bool:
    return all(operand.name in names for operand in window.operands)


def _usable(rows: Population, request: Request) -> Population:
    """An ignored column goes altogether, so that nothing can leak it."""
    options, aside = request.options, request.aside
    needed = {options["split_by"], options["time"], *as_names(options["per"])}
    needed |= {name for rule in request.saved.rules for name in rule.columns}
    kept = [name for name in rows.columns if aside.get(name) != Role.IGNORED or name in needed]
    counts = {name for name in aside if aside[name] in (Role.LABEL, Role.WEIGHT)} - {
        options["group"]
    }
    return rows.only(kept, unsampled=counts - needed)


def _roles(rows: Population, request: Request, names: Sequence[str]) -> Roles:
    """`names` are all the data's columns, the ignored ones too."""
    if not (count := int(rows.totals.sum())):
        raise InputError("The data has no rows.")
    options, table = request.options, rows.glance()
    windows = {window.name for window in windows_in(request.saved.rules)}
    table = table.select(name for name in table.columns if name not in windows)
    aside = dict.fromkeys(lines_of(table.columns).values(), _SPLIT) | request.aside
    for name in as_names(options["keep"]):
        aside = {n: role for n, role in aside.items() if (n, role) != (name, _SPLIT)}

    def assigned(options: Options) -> Roles:
        return assign_roles(
            table,
            options,
            aside,
            sampled_from=count,
            all_normal=request.purpose is Purpose.BASELINE,
            guess_codes=request.purpose is not Purpose.FOREST,
        )

    roles = assigned(options)
    # Text that repeats in the whole can look all different in a sample.
    doubtful = [name for name, flaw in roles.left_out.items() if flaw == Flaw.UNIQUE_IDENTIFIERS]
    if doubtful and table.height < count:
        shares = zip(doubtful, rows.distinct_shares(doubtful), strict=True)
        if repeating := [name for name, share in shares if share < 0.5]:
            roles = assigned(options | {"keep": (*as_names(options["keep"]), *repeating)})
    kinds = {
        name: roles.kinds.get(name) or str(aside[name]) for name in names if name not in windows
    }
    flagging = [name for name in aside if aside[name] in (Role.LABEL, Role.SCORE)]
    if options["flag"] is not None:
        flagging += parse_flag(options["flag"], rows.columns).names
    leaking = {*flagging, *giving_away(table, [name for name in flagging if name in table.cells])}
    return _without(replace(roles, kinds=kinds), leaking - request.aside.keys())


def _without(roles: Roles, names: Collection[str]) -> Roles:
    """The columns that say which rows are anomalies stay out of rules. A clock stays the clock."""
    if not names:
        return roles

    def others(features: list[Feature]) -> list[Feature]:
        return [feature for feature in features if feature.names[0] not in names]

    keys = tuple(key for key in roles.who_and_when.keys if key.name not in names)
    roles = replace(
        roles,
        features=others(roles.features),
        patterns=others(roles.patterns),
        dates=others(roles.dates),
        who_and_when=replace(roles.who_and_when, keys=keys),
        kinds=roles.kinds | dict.fromkeys(names, Role.FLAG.value),
    )
    if not (roles.features or roles.patterns or roles.dates):
        raise InputError(
            "No column is left to explain the rows with, besides those that flag them."
        )
    return roles


def _doubts(study: Study) -> list[Note]:
    """Refuses rows that cannot be studied, and notes what looks wrong with the others."""
    options, (normal, odd) = study.options, study.population.totals
    if study.request.purpose is not Purpose.BASELINE and not (odd and normal):
        extent = "Every row" if odd else "No row"
        raise InputError(
            f"{extent} is an anomaly ({study.flagged_by}), so there is nothing to tell apart."
        )
    by_time, columns = options["split_by"], study.population.columns
    if by_time and columns[by_time].kind not in ("number", "time"):
        raise InputError(
            f"{option('split_by')} needs numbers or times, and {by_time!r} has neither."
        )
    sample = study.population.sample()
    notes = []
    if options["labels"] is not None:
        notes += leak_notes(sample.table, study.features, sample.flags)
    elif options["scores"] is not None or options["detector"] is not None:
        thin = sample.thinned(_JUDGED_ROWS, study.run.random(10))
        notes += ordinary_notes(thin.table, study.features, thin.flags, low=options["low"])
    if odd > normal:
        notes.append(MOSTLY_ANOMALIES(flagged_by=study.flagged_by))
    return notes


def _without_columns(native: Any) -> Any:
    if is_pandas_dataframe(native):
        return native.iloc[:, :0]
    return native.select([]) if is_pyarrow_table(native) else None
