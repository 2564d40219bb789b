"""The summary of a study, and the three mends applied to rules that the caller already has."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal

from sapwood.base.errors import InputError, require_choice, require_columns
from sapwood.base.notes import Note, NoteTemplate, Severity
from sapwood.base.options import Options, as_names
from sapwood.base.running import Run, stage
from sapwood.base.words import option
from sapwood.engines.population import Population, measure
from sapwood.export.targets import TARGETS, expresses
from sapwood.prepare.request import Request
from sapwood.prepare.study import Study, prepare
from sapwood.rules.condition import tested_columns
from sapwood.rules.measures import Tally
from sapwood.rules.rule import PlainRule, conditions_in, windows_in
from sapwood.rules.rule_set import PlainRuleSet
from sapwood.rules.tests import Membership
from sapwood.schema.context import wants_context
from sapwood.schema.schema import CODES
from sapwood.search.fitting import fit_rules
from sapwood.search.selection import select_by_novelty
from sapwood.search.space import SearchSpace
from sapwood.summary.cautions import with_cautions
from sapwood.summary.context import (
    clearly_wins,
    context_fitter,
    promising_windows,
    with_window_features,
)
from sapwood.summary.profiling import ready_to_save
from sapwood.summary.summarize import (
    Fitter,
    Searched,
    Summary,
    search,
    summarize,
    with_alternatives,
)
from sapwood.summary.verdicts import summary_notes

NO_CLOCK = NoteTemplate(
    Severity.WARNING,
    "No column was found to tell the time, so no rule looks at the earlier rows of {columns}. "
    "Name one with {--time}.",
)


def summarize_study(study: Study) -> tuple[PlainRuleSet, Tally]:
    """First each row is judged alone. Earlier rows enter only where they clearly add to that."""
    population, run = study.population, study.run
    summary, space = _exportable_summary(population, search_space(study), run, fit_rules)
    # The built-in detector brings the terms that it flagged the rows by, and no others can matter.
    if wants_context(study.options) and not any(feature.window for feature in study.features):
        with stage("Looking at earlier rows"):
            windows = promising_windows(summary, population, space, study.schema)
            widened = population.with_windows(windows)
        if windows:
            wider = with_window_features(space, windows)
            found, wider = _exportable_summary(widened, wider, run, context_fitter(summary))
            if clearly_wins(found, summary, study.options["beta"]):
                summary, space, population = found, wider, widened
    notes = [*study.notes, *_guessed_codes(study, summary.rules), *summary_notes(summary, study)]
    if (keys := as_names(study.options["per"])) and study.schema.who_and_when.clock is None:
        notes += [NO_CLOCK(*keys)] if wants_context(study.options) else []
    rules = with_cautions(summary.rules, summary.searched, space)
    rule_set = PlainRuleSet(rules, study.origin, notes, summary.trial and summary.trial.figures)
    return ready_to_save(rule_set, study, population), summary.tally


def _exportable_summary(
    population: Population, space: SearchSpace, run: Run, fit: Fitter
) -> tuple[Summary, SearchSpace]:
    """An export can fail on one value, or on a test for gaps, of a column that it otherwise takes.

    The search is then repeated without that column.
    """
    while True:
        summary = summarize(population, space, run, fit)
        unfit = tested_columns(*(c for c in conditions_in(summary.rules) if not space.allows(c)))
        if not unfit:
            return summary, space
        space = replace(space, features=[f for f in space.features if f.names[0] not in unfit])


def rework(
    how: Literal["select", "refine", "alternatives"],
    saved: PlainRuleSet,
    data: Any,
    options: Options,
) -> PlainRuleSet:
    """The given rules have already seen these rows, so the result has no held-out figures."""
    study, rules = prepare(data, Request(options, saved)), saved.rules
    require_columns({name for rule in rules for name in rule.columns}, study.kinds)
    windows, run = windows_in(rules), study.run
    if windows and options["weight"] is not None:
        raise InputError(
            f"{windows[0].name} looks at earlier rows one by one, so it cannot go with "
            f"{option('weight')}."
        )
    study = study.with_windows(windows)
    population = study.population
    space = replace(search_space(study), seeds=tuple(rules) if how == "refine" else ())
    searched = Searched.of(population, space)
    if how == "alternatives":
        reworked, _ = with_alternatives(rules, population, searched, space, run)
    else:
        if how == "refine" and rules:
            (fit,), searched = search(population, searched, space, run)
            rules = [] if fit.short_of_precision else fit.rules
        fitting = [rule for rule in rules if all(map(space.allows, rule.conditions))]
        chosen = (
            fitting if how == "refine" else select_by_novelty(fitting, population.sample(), options)
        )
        reworked, _ = measure(chosen, population)
    reworked = with_cautions(reworked, searched, space)
    found = PlainRuleSet(reworked, study.origin, study.notes)
    return ready_to_save(found, study, population)


def search_space(study: Study) -> SearchSpace:
    schema, options = study.schema, study.options
    features = [*schema.features, *schema.patterns, *schema.dates, *schema.codes]
    space = SearchSpace(features, options=options, who_and_when=schema.who_and_when)
    if (group := options["group"]) is not None and study.kinds[group] in ("label", "score"):
        raise InputError(
            f"{group!r} is the {study.kinds[group]}, so it cannot be {option('group')} too. "
            "A group is the unit that will be new, such as a host."
        )
    if (target := options["target"]) is None:
        return space
    require_choice(option("target").rstrip("="), target, TARGETS)
    return replace(space, allows=partial(expresses, target))


def _guessed_codes(study: Study, rules: Sequence[PlainRule]) -> list[Note]:
    lists = (c for c in conditions_in(rules) if c.op in Membership.ops and c.term == "column")
    listed = {condition.columns[0] for condition in lists if len(condition.value) > 1}
    numbers = [f.names[0] for f in study.features if f.is_amount]
    codes = [name for name in numbers if name in listed]
    return [CODES(*codes)] if codes else []
