"""The allow-list of a study, and what it would hide among rows that the search has not seen."""

from dataclasses import replace

import numpy as np

from sapwood.allow.aspects import aspects_of
from sapwood.allow.limits import Alerts
from sapwood.allow.search import AllowSearch
from sapwood.base.arrays import Bools
from sapwood.base.errors import InputError
from sapwood.base.notes import NoteTemplate, Severity
from sapwood.base.options import Options
from sapwood.base.running import stage
from sapwood.base.words import option
from sapwood.engines.population import any_match, measure
from sapwood.judge.folds import Split, plan_folds
from sapwood.judge.ranges import Ranges, Score
from sapwood.prepare.study import Study
from sapwood.rules.measures import HeldOut, Tally
from sapwood.rules.rule import PlainRule
from sapwood.rules.rule_set import PlainRuleSet
from sapwood.summary.profiling import ready_to_save
from sapwood.summary.summarize import Searched
from sapwood.summary.summarizing import search_space

NOTHING_SAFE = NoteTemplate(
    Severity.OUTCOME,
    "No large group of false alerts is clear of true anomalies by more than chance would leave it.",
)
NOT_HELD_OUT = NoteTemplate(
    Severity.WARNING,
    "There are too few separate anomalies to hold any out, so nothing shows how many new ones "
    "these rules would hide.",
)
HIDES_NEW_ANOMALIES = NoteTemplate(
    Severity.WARNING,
    "Held out, this search hid {share:.0%} of the anomalies, so some look like the false alerts "
    "around them. Do not deploy it without a column that tells them apart.",
)
_TOO_MANY_HIDDEN = 0.1


def require_labels(options: Options) -> Options:
    """A detector cannot say which of its own alerts are false."""
    if options["labels"] is None and options["flag"] is None:
        raise InputError(
            f"An allow-list needs {option('labels')} or {option('flag')}, to say which alerts are "
            "true anomalies."
        )
    return options


def find_allow_list(study: Study) -> tuple[PlainRuleSet, Tally]:
    """Rules for the false alerts, with their exact counts on all the rows."""
    space, options = search_space(study), study.options
    searched = Searched.of(study.population, space)
    table, flags, weights, _ = searched.sample
    alerts = Alerts(np.arange(len(flags)), weights * ~flags, weights * flags)
    with stage("Finding rules"):
        aspects = aspects_of([*study.schema.features, *study.schema.patterns], table, ~flags)
        search = AllowSearch(
            aspects, alerts, options["max_rules"], options["max_conditions"], space.allows
        )
        rules, tally = measure(search.rules(), study.population)
        split = plan_folds(searched.sample, searched.units, space).usual if rules else None
        held_out = split and _held_out(search, split, searched)
    notes = [*study.notes, *([] if held_out else [NOT_HELD_OUT() if rules else NOTHING_SAFE()])]
    if held_out and held_out.recall > _TOO_MANY_HIDDEN:
        notes.append(HIDES_NEW_ANOMALIES(share=held_out.recall))
    origin = replace(study.origin, is_allow_list=True)
    found = PlainRuleSet(rules, origin, notes, held_out, tally.together())
    return ready_to_save(found, study, study.population), tally


def _held_out(search: AllowSearch, split: Split, searched: Searched) -> HeldOut:
    sample, alerts = searched.sample, search.alerts
    tested, matched = np.zeros((2, len(sample.flags)), dtype=bool)
    for fold in split.folds(sample):
        tested |= fold.tested
        matched |= any_match(_rules_from(fold.learned, search), sample.table) & fold.tested
    hidden, suppressed = alerts.true[matched].sum(), alerts.false[matched].sum()
    score = Score(float(hidden), float(suppressed), float(alerts.true[tested].sum()))
    ranges = Ranges.of_chance(score, searched.units.among(tested, sample))
    return HeldOut(
        score.precision,
        score.recall,
        round(score.anomalies),
        split.by,
        *ranges,
        key=split.key,
        suppressed=float(suppressed / max(alerts.false[tested].sum(), 1)),
    )


def _rules_from(rows: Bools, search: AllowSearch) -> list[PlainRule]:
    return replace(search, alerts=search.alerts.take(rows)).rules()
