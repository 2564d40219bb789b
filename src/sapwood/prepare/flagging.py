"""Which rows are anomalies, where the data itself says so: by labels, a condition or weights."""

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from sapwood.base.errors import InputError
from sapwood.base.options import Options
from sapwood.base.table import Table
from sapwood.base.words import counted, option
from sapwood.detect.expression import parse_flag
from sapwood.detect.labels import choose_labels, count_labels
from sapwood.engines.population import Population, Weights
from sapwood.read.frames import to_series
from sapwood.rules.condition import Condition
from sapwood.rules.label_choice import LabelChoice
from sapwood.rules.rule import PlainRule

_GIVEN = "__sapwood_given"
_MOST_LABELS = 10_000


@dataclass(frozen=True)
class Flagged:
    population: Population
    by: str = ""  # which rows were taken as anomalies, in words
    labels: LabelChoice | None = None


def has_labels(options: Options) -> bool:
    return options["labels"] is not None or options["flag"] is not None


def as_column(population: Population, given: object, what: str) -> tuple[Population, str]:
    """Labels or scores are a column's name, or one value for each row."""
    if isinstance(given, str):
        return population, given
    values, rows = to_series(given), population.height
    if len(values) != rows:
        raise InputError(f"There are {counted(len(values), what)} for {counted(rows, 'row')}.")
    return population.with_columns(lambda _: Table.of(_GIVEN, values)), _GIVEN


def flagged_by_labels(rows: Population, options: Options, earlier: LabelChoice | None) -> Flagged:
    """By `labels` or `flag`, with any weights. With neither, every row is normal."""
    anomalies = None
    if options["flag"] is not None:
        flagged = _by_condition(rows, options["flag"])
    elif options["labels"] is not None:
        population, name = as_column(rows, options["labels"], "label")
        column = None if name == _GIVEN else name
        values = population.value_counts(name, _MOST_LABELS + 1)
        if options["weight"] and _are_counts(values, options, earlier):
            choice, anomalies = LabelChoice(column=column, counted=True), name
            flagged = Flagged(population, f"counted in {column or 'the labels'}", choice)
        else:
            flagged = _by_values(population, name, values, options, earlier)
    else:
        flagged = Flagged(rows)
    population = weighted(flagged.population, options, anomalies).only(rows.columns)
    return Flagged(population, flagged.by, flagged.labels)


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
    labels = rows.only([name]).glance().cells[name] if len(values) > 2 or None in values else None
    if labels is not None and len(labels) == sum(values.values()):
        count_labels(labels)
    else:
        labels = None
    column, earlier = (
        None if name == _GIVEN else name,
        None if earlier and earlier.counted else earlier,
    )
    choice = choose_labels(values, column, options["anomaly"], options["normal"], earlier, labels)
    odd = [value for value in values if choice.is_anomalous(value)]
    return Flagged(rows.flagged_among(name, odd), choice.describe(values), choice)


def _are_counts(
    values: Mapping[object, int], options: Options, earlier: LabelChoice | None
) -> bool:
    """Labels of 0 and 1, or of −1 and 1, mark whole rows, unless the rules' own were counts."""
    numbers = [value for value in values if value is not None]
    if not options["anomaly"] is options["normal"] is None or not all(
        isinstance(value, int | float) and not isinstance(value, bool) for value in numbers
    ):
        return False
    return bool(earlier and earlier.counted) or not ({*numbers} <= {0, 1} or {*numbers} <= {-1, 1})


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
