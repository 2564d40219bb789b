"""Notes on how far a summary can be trusted, and on what would tell more."""

from collections.abc import Iterator

from sapwood.base.notes import Note, NoteTemplate, Severity
from sapwood.base.options import as_names
from sapwood.base.words import percent, shorten
from sapwood.derive.fields.unread import largely_unread
from sapwood.judge.entries import Entry
from sapwood.judge.folds import FOLDS
from sapwood.rules.measures import Tally, Unit, unseen_units
from sapwood.schema.context import wants_context
from sapwood.search.precision import falls_short

NO_RULE = NoteTemplate(
    Severity.OUTCOME, "No rule holds up: none describes these anomalies better than chance would."
)
UNLIKE_INCIDENTS = NoteTemplate(
    Severity.WARNING,
    "No rule holds up: what fits one of the {count:,} incidents does not fit the next.",
)
ONE_INCIDENT = NoteTemplate(
    Severity.WARNING,
    "No rule holds up: the anomalies are one incident, and its rows are too alike to show a rule.",
)
UNREAD = NoteTemplate(
    Severity.WARNING,
    "No rule holds up on what was read, but {share} of the figures in {columns} are in no field, "
    "so a pattern may have gone unread. Name one with {--fields}.",
)
UNCOVERED = NoteTemplate(Severity.OUTCOME, "No rule fits {count:#anomaly/anomalies} ({share}).")
OUT_OF_REACH = NoteTemplate(
    Severity.WARNING,
    "No rule can be expected to reach {--min_precision} on new rows. The best on offer, on these "
    "rows, catches {recall} of the anomalies, with {precision} of its matches right: {rules}.",
)
SHORT = NoteTemplate(
    Severity.WARNING,
    "On new rows the rules fall short of {--min_precision}: in a test, {precision} of their "
    "matches were right.",
)
TOO_FEW = NoteTemplate(
    Severity.WARNING,
    "There are too few anomalies{where} to test whether rules carry over to other rows.",
)
ONE_UNIT = NoteTemplate(
    Severity.WARNING,
    "All the anomalies are in one {unit}, so nothing can show whether rules carry over to another.",
)
FEW_GROUPS = NoteTemplate(
    Severity.WARNING,
    "Only {count} values of {columns} have anomalies, so the next one may differ widely.",
)
NO_GROUP = NoteTemplate(Severity.WARNING, "Rows where {columns} is missing count as one group.")
STALE = NoteTemplate(
    Severity.WARNING,
    "These rules describe these rows only. On {units}, the search did no better than chance.",
)
STALE_INCIDENTS = NoteTemplate(
    Severity.WARNING,
    "These rules describe these incidents only: rules from the earlier ones missed the later ones.",
)
FEW_ENTITIES = NoteTemplate(
    Severity.INFO,
    "Most anomalies sit in a few values of {columns}, so rules had to hold on values that they had "
    "not seen. If the same ones will come again, name it in {--keep}.",
)
NO_CLOCK = NoteTemplate(
    Severity.WARNING,
    "No column was found to tell the time, so no rule looks at the earlier rows of {columns}. "
    "Name one with {--time}.",
)


def summary_notes(entry: Entry, tally: Tally) -> Iterator[Note]:
    """`tally` has the counts of the entry's rules on all the rows."""
    study, together = entry.study, tally.together()
    options, units = study.options, entry.plan.units
    if (keys := as_names(options["per"])) and wants_context(options):
        yield from [] if study.schema.who_and_when.clock else [NO_CLOCK(*keys)]
    yield from _hold_out_notes(entry) if entry.plan.split else _no_hold_out_notes(entry)
    if entry.fits[0].short_of_precision:
        on_offer = entry.fits[0].rules
        best = study.population.tally(on_offer).together()
        yield OUT_OF_REACH(
            min_precision=options["min_precision"],
            precision=percent(best.precision),
            recall=percent(best.recall),
            rules=shorten("; or ".join(map(str, on_offer)), 200),
        )
    elif not entry.rules and (unread := largely_unread(study.population.glance())):
        yield from (UNREAD(name, share=percent(share)) for name, share in unread.items())
    elif not entry.rules and units.are_incidents:
        yield UNLIKE_INCIDENTS(count=units.count) if units.count > 1 else ONE_INCIDENT()
    elif not entry.rules:
        yield NO_RULE()
    elif left := together.total_anomalies - together.anomalies:
        yield UNCOVERED(count=left, share=percent(1 - together.recall))


def _no_hold_out_notes(entry: Entry) -> Iterator[Note]:
    group, by_time = entry.study.options["group"], entry.study.options["split_by"]
    if entry.plan.units.count > 1 or entry.sample.flags.sum() == 1:
        yield TOO_FEW(where=f" on one side of the split by {by_time!r}" if by_time else "")
    elif group is not None:
        yield ONE_UNIT(unit=f"value of {group!r}")
    elif entry.rules:
        yield ONE_UNIT(unit="burst")


def _hold_out_notes(entry: Entry) -> Iterator[Note]:
    options, (sample, units, split) = entry.study.options, entry.plan
    assert split
    if (group := options["group"]) is not None:
        if sample.table.cells[group].has_nulls():
            yield NO_GROUP(group)
        if units.count < FOLDS:
            yield FEW_GROUPS(group, count=units.count)
    elif split.key is not None:
        yield FEW_ENTITIES(split.key, keep=split.key)
    if not entry.rules:
        return
    if not entry.beats_chance:
        are_later_incidents = units.are_incidents and split.by != Unit.GROUP
        unseen = "the latest rows" if options["split_by"] else unseen_units(split.by, split.key)
        yield STALE_INCIDENTS() if are_later_incidents else STALE(units=unseen)
    if falls_short(precision := entry.held_out.precision, options["min_precision"]):
        yield SHORT(min_precision=options["min_precision"], precision=percent(precision))
