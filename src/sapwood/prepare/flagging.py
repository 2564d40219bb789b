"""Which rows are anomalies, where the data itself says so: by labels, a condition or weights."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import polars as pl

from sapwood.base.errors import InputError
from sapwood.base.notes import Note, NoteTemplate, Severity
from sapwood.base.options import Options
from sapwood.base.table import Table, without_codes
from sapwood.base.words import counted, option
from sapwood.detect.expression import parse_flag
from sapwood.detect.labels import choose_labels
from sapwood.engines.population import Population, Weights
from sapwood.read.frames import to_series
from sapwood.read.spelling.survey import GAPS_IN_TEXT
from sapwood.rules.condition import Condition
from sapwood.rules.label_choice import LabelChoice
from sapwood.rules.rule import PlainRule

_GIVEN = "__sapwood_given"
_JUDGED = "__sapwood_judged"
_MOST_LABELS = 10_000

UNJUDGED = NoteTemplate(
    Severity.INFO,
    "The {what} is missing in {count:#row}, which count as neither normal nor anomalous.",
)
WHOLE_ROWS = NoteTemplate(
    Severity.INFO,
    "A label of 1 was taken to mark all that its row counts in {columns}, and not just one of "
    "them. If it counts one anomaly, give that one a row of its own.",
)


@dataclass(frozen=True)
class Flagged:
    population: Population
    by: str = ""  # which rows were taken as anomalies, in words
    labels: LabelChoice | None = None
    notes: list[Note] = field(default_factory=list)


def has_labels(options: Options) -> bool:
    return options["labels"] is not None or options["flag"] is not None


def as_column(population: Population, given: object, what: str) -> tuple[Population, str]:
    """Labels or scores are a column's name, or one value for each row."""
    if isinstance(given, str):
        return population, given
    values, rows = without_codes(to_series(given), ())[0], population.height
    if values.dtype.is_nested():
        raise InputError(f"There must be one plain {what} for each row.")
    if len(values) != rows:
        raise InputError(f"There are {counted(len(values), what)} for {counted(rows, 'row')}.")
    return population.with_columns(lambda _: Table.of(_GIVEN, values)), _GIVEN


def flagged_by_labels(rows: Population, options: Options, earlier: LabelChoice | None) -> Flagged:
    """By `labels` or `flag`, with any weights. With neither, every row is normal."""
    if options["labels"] is not None:
        flagged = _by_labels(rows, options, earlier)
    else:
        flagged = Flagged(rows) if options["flag"] is None else _by_condition(rows, options["flag"])
        flagged = replace(flagged, population=weighted(flagged.population, options))
    return replace(flagged, population=flagged.population.only(rows.columns))


def _by_labels(rows: Population, options: Options, earlier: LabelChoice | None) -> Flagged:
    rows, name = as_column(rows, options["labels"], "label")
    if rows.columns[name].kind == "list":
        raise InputError("There must be one plain label for each row.")
    counts = rows.value_counts(name, _MOST_LABELS + 1)
    values = {value: n for value, n in counts.items() if value not in (None, *GAPS_IN_TEXT)}
    if options["weight"] and _are_counts(values, options, earlier):
        choice = LabelChoice(column=None if name == _GIVEN else name, counted=True)
        by = f"counted in {choice.column or 'the labels'}"
        return Flagged(weighted(rows, options, name), by, choice)
    gaps = sum(counts.values()) - sum(values.values())
    if gaps and len(values) < 2 and not earlier:  # an empty cell may have been meant as normal
        raise InputError(
            f"The label is missing in {counted(gaps, 'row')}, and no two others differ. "
            "Fill in those of the normal rows."
        )
    flagged = _by_values(rows, name, values, options, earlier)
    population, notes = weighted(flagged.population, options), []
    if gaps:
        population = only_judged(population, name, options)
        notes.append(UNJUDGED(what="label", count=gaps))
    if options["weight"] and _are_numbers(values, options) and values.keys() == {0, 1}:
        notes.append(WHOLE_ROWS(options["weight"]))
    return replace(flagged, population=population, notes=notes)


def only_judged(rows: Population, name: str, options: Options) -> Population:
    """A row with no label or score weighs nothing. It keeps its place, and is still context."""
    weight = options["weight"]

    def weights(table: Table) -> Table:
        cells = table.cells[name]
        if cells.dtype == pl.String:
            cells = without_codes(cells, GAPS_IN_TEXT)[0]
        is_judged = cells.is_not_null().cast(pl.Float64)
        return Table.of(_JUDGED, is_judged * table.cells[weight] if weight else is_judged)

    return rows.with_columns(weights).weighted(Weights(_JUDGED))


def _by_condition(rows: Population, text: str) -> Flagged:
    flag = parse_flag(text, rows.columns)
    marked = rows.with_columns(lambda table: Table.of(_GIVEN, pl.Series(flag.holds(table))))
    return Flagged(marked.flagged_among(_GIVEN, [True]), " ".join(text.split()))


def _by_values(
    rows: Population,
    name: str,
    values: Mapping[object, int],
    options: Options,
    earlier: LabelChoice | None,
) -> Flagged:
    if len(values) > _MOST_LABELS:
        raise InputError(
            f"The labels have over {_MOST_LABELS:,} values. "
            f"If they are scores, use {option('scores')}."
        )
    # Where all the labels are at hand, an error can name the row.
    labels = rows.only([name]).glance().cells[name] if len(values) > 2 else None
    if labels is not None and len(labels) != rows.height:
        labels = None
    column = None if name == _GIVEN else name
    earlier = None if earlier and earlier.counted else earlier
    choice = choose_labels(values, column, options["anomaly"], options["normal"], earlier, labels)
    odd = [value for value in values if choice.is_anomalous(value)]
    return Flagged(rows.flagged_among(name, odd), choice.describe(values), choice)


def _are_counts(
    values: Mapping[object, int], options: Options, earlier: LabelChoice | None
) -> bool:
    """Labels of 0 and 1, or of −1 and 1, mark whole rows, unless the rules' own were counts."""
    are_flags = {*values} <= {0, 1} or {*values} <= {-1, 1}
    return _are_numbers(values, options) and (bool(earlier and earlier.counted) or not are_flags)


def _are_numbers(values: Mapping[object, int], options: Options) -> bool:
    """Numbers that the user has named as anomalous or normal are only names."""
    is_named = options["anomaly"] is not None or options["normal"] is not None
    return not is_named and all(type(value) in (int, float) for value in values)


def weighted(rows: Population, options: Options, anomalies: str | None = None) -> Population:
    if (weight := options["weight"]) is None:
        return rows
    if rows.columns[weight].kind != "number":
        raise InputError(f"{option('weight')} needs numbers, and {weight!r} has none.")
    faults = {
        Condition(weight, "is missing", kind="number"): "has no weight",
        Condition(weight, "<", 0): "has a negative weight",
        Condition(weight, ">", 2**53): "has a weight too large to count",
    }
    if anomalies:
        faults |= {
            Condition(anomalies, "is missing", kind="number"): "has no number of anomalies",
            Condition(anomalies, "<", 0): "has a negative number of anomalies",
            Condition((anomalies, weight), ">", 0, term="difference"): (
                "has more anomalies than its weight"
            ),
        }
    rules = [PlainRule([condition]) for condition in faults]
    for rule, count in zip(rules, rows.tally(rules).matched.sum(axis=1), strict=True):
        if count:
            row = f"Row {rows.positions_of(rule)[0]}" if rows.has_positions else "A row"
            others = f", and so do {count - 1:,} more" if count > 1 else ""
            raise InputError(f"{row} {faults[rule.conditions[0]]} ({weight!r}){others}.")
    return rows.weighted(Weights(weight, anomalies))
