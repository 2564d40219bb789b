"""Notes on how far a summary can be trusted, and on what would tell more."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from sapwood.base.notes import Note, NoteKind, Severity
from sapwood.base.words import percent, shorten
from sapwood.features import naming
from sapwood.features.feature import Tie
from sapwood.prepare.study import Study
from sapwood.rules.measures import f_score, unseen_units
from sapwood.summary.precision import falls_short
from sapwood.summary.summarize import Summary
from sapwood.summary.units import FOLDS, likeness, pairs_within

_FLATTERING = 0.15  # in F1
_ALIKE = 0.3  # the mean intraclass correlation of the other columns

NO_RULE = NoteKind(
    Severity.OUTCOME, "No rule holds up: none describes these anomalies better than chance would."
)
UNCOVERED = NoteKind(Severity.OUTCOME, "No rule fits {count:#anomaly/anomalies} ({share}).")
OUT_OF_REACH = NoteKind(
    Severity.WARNING,
    "No rule can be expected to reach {--min_precision} on new rows. The best on offer, on these "
    "rows, is {precision} precision for {recall} of the anomalies: {rules}.",
)
SHORT = NoteKind(
    Severity.WARNING, "Held out, the rules fall short of {--min_precision}: they reach {precision}."
)
TOO_FEW = NoteKind(
    Severity.WARNING,
    "There are too few anomalies{where} to hold some out, so nothing shows whether rules carry "
    "over to other rows.",
)
ONE_UNIT = NoteKind(
    Severity.WARNING,
    "All the anomalies are in one {unit}, so nothing can show whether rules carry over to another.",
)
FEW_GROUPS = NoteKind(
    Severity.WARNING,
    "Only {count} values of {columns} have anomalies, so the next one may differ widely from the "
    "held-out figures.",
)
NO_GROUP = NoteKind(Severity.WARNING, "Rows where {columns} is missing count as one group.")
STALE = NoteKind(
    Severity.WARNING,
    "These rules describe these rows only. On {units}, the search did no better than chance.",
)
FLATTERED = NoteKind(
    Severity.WARNING,
    "Rows are not independent, so holding out random ones would flatter the rules. The search did "
    "much worse on {units}.",
)
LIKE_A_GROUP = NoteKind(
    Severity.WARNING,
    "Most anomalies sit in {few:,} of the {count:,} values of {columns}. If the next data will "
    "have other values, use {--group}.",
)


def summary_notes(summary: Summary, study: Study) -> Iterator[Note]:
    options, together = study.options, summary.tally.together()
    yield from _hold_out_notes(summary, study)
    if options["group"] is None:
        yield from _group_hint(summary, study)
    if summary.best_on_offer:
        best = study.population.tally(summary.best_on_offer).together()
        yield OUT_OF_REACH(
            min_precision=options["min_precision"],
            precision=percent(best.precision),
            recall=percent(best.recall),
            rules=shorten("; or ".join(map(str, summary.best_on_offer)), 200),
        )
    elif not summary.rules:
        yield NO_RULE()
    elif left := together.total_anomalies - together.anomalies:
        yield UNCOVERED(count=left, share=percent(1 - together.recall))


def _hold_out_notes(summary: Summary, study: Study) -> Iterator[Note]:
    options, (sample, _, units) = study.options, summary.searched
    group, by_time = options["group"], options["split_by"]
    count = len(np.unique(units.ids[sample.flags]))
    if group is not None and sample.table.cells[group].has_nulls():
        yield NO_GROUP(group)
    if summary.trial is None:
        if count == 1 < sample.flags.sum():
            yield ONE_UNIT(unit="burst" if group is None else f"value of {group!r}")
        else:
            yield TOO_FEW(where=f" on one side of the split by {by_time!r}" if by_time else "")
        return
    if group is not None and count < FOLDS:
        yield FEW_GROUPS(group, count=count)
    if not summary.rules:
        return
    held, fit = summary.trial.figures, summary.tally.together()
    unseen = "the latest rows" if by_time else unseen_units(held.by, group)
    if not summary.trial.beats_chance:
        yield STALE(units=unseen)
    elif (
        units.shares is not None
        and _f1(fit.precision, fit.recall) - _f1(held.precision, held.recall) > _FLATTERING
    ):
        yield FLATTERED(units=unseen)
    if falls_short(held.precision, options["min_precision"]):
        yield SHORT(min_precision=options["min_precision"], precision=percent(held.precision))


def _f1(precision: float, recall: float) -> float:
    return f_score(precision * recall, recall * (1 - precision), precision)


def _group_hint(summary: Summary, study: Study) -> Iterator[Note]:
    """A column that names a host or a run, or whose values each have rows of their own kind."""
    sample, grid, _ = summary.searched
    for feature in study.features:
        if feature.term != "column" or not (feature.categorical or feature.tied_to == Tie.VALUES):
            continue
        (name,), ids = feature.names, _numbered(feature.values(sample.table))
        rows, odd = np.bincount(ids, sample.weights), np.bincount(ids, sample.flags)
        order = np.argsort(-odd, kind="stable")
        few = int(np.searchsorted(np.cumsum(odd[order]), 0.9 * odd.sum())) + 1
        concentrated = 4 * few <= len(rows) and 3 * rows[order[:few]].sum() <= rows.sum()
        if not concentrated or odd.sum() < 5 * few or len(rows) < 2 * FOLDS:
            continue
        if not naming.names_an_entity(name):
            alike = likeness(grid, pairs_within(ids, ~sample.flags, study.run.random(7)))
            others = [alike[f] for f in alike if f.is_plain_number and f.names != feature.names]
            if len(others) < 2 or np.median(others) < _ALIKE or not feature.tied_to:
                continue
        yield LIKE_A_GROUP(name, few=few, count=len(rows), group=name)
        return


def _numbered(values: pl.Series) -> np.ndarray:
    return values.rank("dense").fill_null(0).to_numpy().astype(np.int64) - (not values.has_nulls())
