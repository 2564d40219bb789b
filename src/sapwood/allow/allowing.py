"""The allow-list of a study, and what it would hide among rows that the search has not seen."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sapwood.allow.columns import columns_to_close
from sapwood.allow.limits import Alerts
from sapwood.allow.search import AllowSearch
from sapwood.base.arrays import Bools, Ints
from sapwood.base.errors import InputError
from sapwood.base.notes import Note, NoteTemplate, Severity
from sapwood.base.options import Options
from sapwood.base.running import stage
from sapwood.base.table import Table
from sapwood.base.words import option
from sapwood.engines.population import Sample, measure
from sapwood.judge.folds import Plan, Split, plan_folds
from sapwood.judge.ranges import Ranges, Score
from sapwood.prepare.deriving import lines_of
from sapwood.prepare.flagging import has_labels
from sapwood.prepare.study import Study
from sapwood.rules.evaluate import all_hold, first_rules
from sapwood.rules.measures import HeldOut, Tally
from sapwood.rules.rule import PlainRule
from sapwood.rules.rule_set import PlainRuleSet
from sapwood.summary.profiling import ready_to_save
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
FAILED = NoteTemplate(
    Severity.OUTCOME,
    "Held out, even the first rule of this search hid {share:.0%} of the anomalies, so some look "
    "like the false alerts around them. Add a column that tells them apart.",
)
CUT_SHORT = NoteTemplate(
    Severity.OUTCOME,
    "The list was cut short. Held out, a longer one hid {share:.0%} of the anomalies.",
)
OPEN_LISTS = NoteTemplate(
    Severity.WARNING,
    "No test can bar an item that has never been seen, so a new one in {columns} does not alert.",
)
_MOST_HIDDEN = 0.02  # of the held-out anomalies


def require_labels(options: Options) -> Options:
    """A detector cannot say which of its own alerts are false."""
    if not has_labels(options):
        raise InputError(
            f"An allow-list needs {option('labels')} or {option('flag')}, to say which alerts are "
            "true anomalies."
        )
    return options


def find_allow_list(study: Study) -> tuple[PlainRuleSet, Tally]:
    """Rules for the false alerts, with their exact counts on all the rows."""
    space, options = search_space(study), study.options
    plan = plan_folds(study)
    sample, held_out = plan.sample, None
    with stage("Finding rules"):
        columns = list(columns_to_close(study, sample, space.allows))
        search = AllowSearch(
            columns, _alerts(sample), options["max_rules"], options["max_conditions"]
        )
        rules = search.rules()
        split = plan.split if rules else None
        if split:
            rules, held_out, notes = _as_far_as_it_holds(rules, _Trial.of(search, split, plan))
        else:
            notes = [NOT_HELD_OUT() if rules else NOTHING_SAFE()]
        rules, tally = measure(_without_needless(rules, sample.table), study.population)
    tested = {name for rule in rules for name in rule.columns}
    if lists := [c.name for c in columns if c.column.kind == "list" and c.name in tested]:
        notes.append(OPEN_LISTS(*lists))
    # A constant column is left out of other searches, but not out of this one.
    closed = tested & study.schema.left_out.keys()
    notes += [note for note in study.notes if not (note.columns and closed >= {*note.columns})]
    origin = replace(study.origin, is_allow_list=True)
    found = PlainRuleSet(rules, origin, notes, held_out, tally.together())
    return ready_to_save(found, study), tally


def _alerts(sample: Sample) -> Alerts:
    """The sample, less the false alerts on lines that did not parse, whose text no rule sees."""
    table, flags, weights, _ = sample
    is_parsed = np.ones(len(flags), dtype=bool)
    lines = lines_of(table.columns)
    for line in set(lines.values()) & table.cells.keys():
        fields = (table.cells[name].is_not_null() for name in lines if lines[name] == line)
        is_parsed &= np.any([table.cells[line].is_null(), *fields], axis=0)
    return Alerts.of(flags, weights).where((is_parsed | flags).__getitem__)


def _without_needless(rules: list[PlainRule], table: Table) -> list[PlainRule]:
    """A late rule with lists of values may allow all that an earlier one does."""
    matches = [all_hold(rule.conditions, table) for rule in rules]
    return [
        rule
        for at, rule in enumerate(rules)
        if not any(later[matches[at]].all() for later in matches[at + 1 :])
    ]


class _Trial(NamedTuple):
    """The same search on part of the rows, tried on the rest."""

    split: Split
    plan: Plan
    tested: Bools
    numbers: Ints  # of the first rule that matches each tested row, or 0

    @classmethod
    def of(cls, search: AllowSearch, split: Split, plan: Plan) -> "_Trial":
        sample, alerts = plan.sample, search.alerts
        tested, numbers = np.zeros(len(sample.flags), bool), np.zeros(len(sample.flags), np.int64)
        for fold in split.folds(sample):
            rules = replace(search, alerts=alerts.where(fold.learned.__getitem__)).rules()
            tested |= fold.tested
            numbers[fold.tested] = first_rules(rules, sample.table.take(fold.tested))
        return cls(split, plan, tested, numbers)

    def held_out(self, count: int) -> HeldOut:
        """The figures of the first so many rules."""
        sample = self.plan.sample
        false = sample.weights * ~sample.flags
        matched = (self.numbers > 0) & (self.numbers <= count)
        score = Score.of(matched, sample, self.tested)
        return HeldOut(
            score.precision,
            score.recall,
            round(score.anomalies),
            self.split.by,
            *Ranges.of_chance(score, self.plan.units.among(self.tested, sample)),
            key=self.split.key,
            suppressed=float(score.alarms / max(false[self.tested].sum(), 1)),
        )


def _as_far_as_it_holds(
    rules: list[PlainRule], trial: _Trial
) -> tuple[list[PlainRule], HeldOut, list[Note]]:
    """The list up to the first rule with which it hid too many anomalies where held out."""
    for count in range(len(rules)):
        longer = trial.held_out(count + 1)
        if longer.recall <= _MOST_HIDDEN:
            continue
        if not count:
            return [], longer, [FAILED(share=longer.recall)]
        return rules[:count], trial.held_out(count), [CUT_SHORT(share=longer.recall)]
    return rules, trial.held_out(len(rules)), []
