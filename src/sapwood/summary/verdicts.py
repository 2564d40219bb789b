"""Notes on how far a summary can be trusted, and on what would tell more."""

from collections.abc import Iterator

from sapwood.base.notes import Note, NoteTemplate, Severity
from sapwood.base.words import percent, shorten
from sapwood.judge.folds import FOLDS
from sapwood.prepare.study import Study
from sapwood.rules.measures import unseen_units
from sapwood.search.precision import falls_short
from sapwood.summary.summarize import Summary

NO_RULE = NoteTemplate(
    Severity.OUTCOME, "No rule holds up: none describes these anomalies better than chance would."
)
UNLIKE_INCIDENTS = NoteTemplate(
    Severity.WARNING,
    "No rule holds up: the anomalies come in {count:,} incidents that differ from each other, so "
    "what fits one does not fit the next.",
)
ONE_INCIDENT = NoteTemplate(
    Severity.WARNING,
    "No rule holds up: the anomalies are one incident, and its rows are too alike to show a rule.",
)
UNCOVERED = NoteTemplate(Severity.OUTCOME, "No rule fits {count:#anomaly/anomalies} ({share}).")
OUT_OF_REACH = NoteTemplate(
    Severity.WARNING,
    "No rule can be expected to reach {--min_precision} on new rows. The best on offer, on these "
    "rows, is {precision} precision for {recall} of the anomalies: {rules}.",
)
SHORT = NoteTemplate(
    Severity.WARNING, "Held out, the rules fall short of {--min_precision}: they reach {precision}."
)
TOO_FEW = NoteTemplate(
    Severity.WARNING,
    "There are too few anomalies{where} to hold some out, so nothing shows whether rules carry "
    "over to other rows.",
)
ONE_UNIT = NoteTemplate(
    Severity.WARNING,
    "All the anomalies are in one {unit}, so nothing can show whether rules carry over to another.",
)
FEW_GROUPS = NoteTemplate(
    Severity.WARNING,
    "Only {count} values of {columns} have anomalies, so the next one may differ widely from the "
    "held-out figures.",
)
NO_GROUP = NoteTemplate(Severity.WARNING, "Rows where {columns} is missing count as one group.")
STALE = NoteTemplate(
    Severity.WARNING,
    "These rules describe these rows only. On {units}, the search did no better than chance.",
)
STALE_INCIDENTS = NoteTemplate(
    Severity.WARNING,
    "These rules describe these incidents only. The incidents differ from each other: rules found "
    "on the earlier ones did not catch the later ones.",
)
LIKE_A_GROUP = NoteTemplate(
    Severity.INFO,
    "Most anomalies sit in a few values of {columns}, so the low end of the range is for new ones. "
    "To find only rules that carry over to those, use {--group}.",
)


def summary_notes(summary: Summary, study: Study) -> Iterator[Note]:
    options, together = study.options, summary.tally.together()
    sample, _, units = summary.searched
    count = units.among(sample.flags, sample)
    yield from _hold_out_notes(summary, study, count)
    if summary.best_on_offer:
        best = study.population.tally(summary.best_on_offer).together()
        yield OUT_OF_REACH(
            min_precision=options["min_precision"],
            precision=percent(best.precision),
            recall=percent(best.recall),
            rules=shorten("; or ".join(map(str, summary.best_on_offer)), 200),
        )
    elif not summary.rules and units.are_incidents:
        yield UNLIKE_INCIDENTS(count=count) if count > 1 else ONE_INCIDENT()
    elif not summary.rules:
        yield NO_RULE()
    elif left := together.total_anomalies - together.anomalies:
        yield UNCOVERED(count=left, share=percent(1 - together.recall))


def _hold_out_notes(summary: Summary, study: Study, count: int) -> Iterator[Note]:
    """`count` is the number of units."""
    options, (sample, _, units) = study.options, summary.searched
    group, by_time = options["group"], options["split_by"]
    if group is not None and sample.table.cells[group].has_nulls():
        yield NO_GROUP(group)
    if summary.trial is None:
        if count > 1 or sample.flags.sum() == 1:
            yield TOO_FEW(where=f" on one side of the split by {by_time!r}" if by_time else "")
        elif summary.rules or group is not None:
            yield ONE_UNIT(unit="burst" if group is None else f"value of {group!r}")
        return
    if group is not None and count < FOLDS:
        yield FEW_GROUPS(group, count=count)
    if not summary.rules:
        return
    held = summary.trial.figures
    if group is None and held.key is not None:
        yield LIKE_A_GROUP(held.key, group=held.key)
    if not summary.trial.beats_chance:
        unseen = "the latest rows" if by_time else unseen_units(held.by, group)
        yield STALE_INCIDENTS() if units.are_incidents else STALE(units=unseen)
    if falls_short(held.precision, options["min_precision"]):
        yield SHORT(min_precision=options["min_precision"], precision=percent(held.precision))
