"""From a call's data and options to flagged rows and the features to explain them with."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from narwhals.dependencies import is_pandas_dataframe, is_pyarrow_table

from sapwood.base.errors import InputError
from sapwood.base.notes import Note, NoteTemplate, Severity, topics_of
from sapwood.base.options import Options, as_names
from sapwood.base.running import Run
from sapwood.base.secrets import Guard
from sapwood.base.words import option
from sapwood.detect.indexes import with_labels_in_order
from sapwood.detect.ordinary import ordinary_notes
from sapwood.detect.probing import Detector
from sapwood.engines.loading import Loaded, load, load_whole
from sapwood.engines.population import Population
from sapwood.features.feature import Feature
from sapwood.prepare.choosing import schema_for, without_ignored
from sapwood.prepare.detecting import Detected, by_built_in, by_model, by_scores
from sapwood.prepare.echoes import with_echoes
from sapwood.prepare.episodes import Episodes
from sapwood.prepare.flagging import flagged_by_labels, has_labels, weighted
from sapwood.prepare.reading import read_columns
from sapwood.prepare.request import Purpose, Request
from sapwood.prepare.steering import with_given_rules
from sapwood.read.frames import declared_categories
from sapwood.read.sheet import Sheet
from sapwood.rules.rule import PlainRule
from sapwood.rules.rule_set import Origin
from sapwood.rules.window import Window
from sapwood.schema.schema import Schema
from sapwood.schema.suspects import leak_notes

_JUDGED_ROWS = 1_000  # of each kind


MOSTLY_ANOMALIES = NoteTemplate(
    Severity.WARNING,
    "Most rows are anomalies ({flagged_by}). If that is the wrong way round, use {--anomaly}.",
)


@dataclass(frozen=True)
class Study:
    request: Request
    population: Population
    schema: Schema
    flagged_by: str
    origin: Origin
    episodes: Episodes
    everyone: Population  # with the rows that are not studied, which are still earlier rows
    native: Any = None  # the caller's frame without its columns: results take its kind and index
    notes: list[Note] = field(default_factory=list)
    detector: Detector | None = None  # if what flagged the rows can be asked about others
    only_noise: bool = False  # the built-in detector flagged none, or the extremes of noise
    among: PlainRule | None = None  # only its rows are studied
    besides: Sequence[PlainRule] = ()  # nor are theirs

    @property
    def options(self) -> Options:
        return self.request.options

    @property
    def run(self) -> Run:
        return self.request.run

    @property
    def guard(self) -> Guard:
        return self.request.guard

    @property
    def features(self) -> list[Feature]:
        return self.schema.features

    @property
    def kinds(self) -> dict[str, str]:
        return self.schema.kinds

    def with_windows(self, windows: Sequence[Window]) -> "Study":
        """With these as further columns and features."""
        new = [f for f in map(Feature.of_window, windows) if f not in self.features]
        schema = replace(self.schema, features=[*self.features, *new])
        if not new:
            return self
        everyone = self.everyone.with_windows(windows)
        population = _studied(everyone, self.among, self.besides)
        return replace(self, population=population, everyone=everyone, schema=schema)

    def narrowed(self, among: PlainRule | None, besides: Sequence[PlainRule]) -> "Study":
        """Study only the rows that match `among` and none of `besides`, by the same schema."""
        rows = _studied(self.everyone, among, besides)
        episodes = replace(self.episodes, population=rows)
        return replace(self, population=rows, episodes=episodes, among=among, besides=besides)


def prepare(data: Any, request: Request) -> Study:
    """Read the data, derive further columns, flag the anomalies, and give each column its role."""
    request = replace(request, guard=Guard.of(request.options))
    loaded = _load(data, request)
    if loaded.is_empty:
        raise InputError("The data has no rows.")
    native = loaded.sheet.native
    ordering: list[Note] = []
    request = replace(request, options=with_labels_in_order(native, request.options, ordering))
    read = read_columns(loaded, with_given_rules(_as_declared(request, loaded.sheet), loaded))
    request = replace(read.request, guard=with_echoes(request.guard, read.population))
    options, notes = request.options, [*ordering, *read.notes]
    rows, labels, schema = read.population, None, None
    if has_labels(options) or request.purpose is Purpose.BASELINE:
        flagged = flagged_by_labels(rows, options, request.saved.origin.labels)
        found, labels = Detected(flagged.population, flagged.by), flagged.labels
        notes += flagged.notes
    elif options["detector"] is not None:
        found = by_model(rows, loaded.sheet, request, notes)
    elif options["scores"] is not None:
        found = by_scores(rows, request, notes)
    else:
        rows = without_ignored(weighted(rows, options), request)
        schema = schema_for(rows, request, list(read.population.columns))
        found = by_built_in(rows, schema, request, notes)
    everyone = without_ignored(found.population, request)
    covered = request.saved.rules if request.purpose is Purpose.UNCOVERED else ()
    population = _studied(everyone, None, covered)
    schema = schema or schema_for(population, request, list(read.population.columns))
    noted = frozenset(topics_of(notes))
    origin = Origin(
        labels, read.conventions, loaded.path, noted=noted, rows=everyone, guard=request.guard
    )
    hidden = read.population.columns.keys() - population.columns.keys() - {*request.row_numbers}
    notes = [n for n in notes if not n.columns or not hidden.issuperset(n.columns)] + schema.notes
    others = [rule for rule in request.saved.rules if rule is not request.where]
    study = Study(
        replace(request, saved=replace(request.saved, rules=others)),
        population,
        schema,
        found.by,
        origin,
        Episodes(population, schema.who_and_when, options["weight"], found.cases),
        everyone,
        _without_columns(native),
        notes,
        found.detector,
        found.only_noise,
        besides=covered,
    )
    return replace(study, notes=notes + _doubts(study)).with_windows(found.windows)


def _studied(rows: Population, among: PlainRule | None, besides: Sequence[PlainRule]) -> Population:
    if among:
        rows = rows.matched_by([among])
    return rows.unmatched_by(besides) if besides else rows


def _load(data: Any, request: Request) -> Loaded:
    options = request.options
    if request.purpose is Purpose.FOREST:
        if options["weight"] is not None:
            raise InputError(f"A forest takes no {option('weight')}; write the rows out.")
        refusal = "A forest needs its rows in memory, not in a folder or in Spark."
        return load_whole(data, options, refusal)
    by_column = all(
        isinstance(given, str | None) for given in (options["labels"], options["scores"])
    )
    if options["detector"] is not None or not by_column:
        refusal = "For a folder or a Spark frame, labels and scores must be columns of the data."
        return load_whole(data, options, refusal)
    return load_whole(data, options) if request.purpose is Purpose.BASELINE else load(data, options)


def _as_declared(request: Request, sheet: Sheet) -> Request:
    """A frame can mark its categories, and a file its weights."""
    options = request.options
    declared = set(declared_categories(sheet.native)) - set(as_names(options["numeric"]))
    categories = (*as_names(options["categorical"]), *sorted(declared))
    weight = options["weight"] or (None if request.purpose is Purpose.FOREST else sheet.weights)
    return replace(request, options=options | {"categorical": categories, "weight": weight})


def _doubts(study: Study) -> list[Note]:
    """Refuses rows that cannot be studied, and notes what looks wrong with the others."""
    options, (normal, odd) = study.options, study.population.totals
    # A quiet log is a result, unless rules were brought to be reworked on its anomalies.
    reworks = study.request.saved.rules and not options["start"]
    is_quiet = study.only_noise and study.request.purpose is Purpose.RULES and not reworks
    if study.request.purpose is not Purpose.BASELINE and not (is_quiet or (odd and normal)):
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
    # A condition cannot be the wrong way round, and attacks may well fill a log.
    if odd > normal and options["flag"] is None and not study.episodes.cases:
        notes.append(MOSTLY_ANOMALIES(flagged_by=study.flagged_by))
    return notes


def _without_columns(native: Any) -> Any:
    if is_pandas_dataframe(native):
        return native.iloc[:, :0]
    return native.select([]) if is_pyarrow_table(native) else None
