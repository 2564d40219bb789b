"""The summary of a study, and the three mends applied to rules that the caller already has."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

from sapwood.base.errors import require_columns
from sapwood.base.notes import Note
from sapwood.base.options import Options
from sapwood.data.roles import CODES
from sapwood.data.rule_set import PlainRuleSet
from sapwood.expr.measures import Tally
from sapwood.expr.rule import PlainRule, conditions_in
from sapwood.expr.tests import Membership
from sapwood.search.population import measure
from sapwood.search.summary.fitting import SearchSpace
from sapwood.search.summary.selection import select_by_novelty
from sapwood.search.summary.summarize import search, summarize, with_alternatives
from sapwood.tasks.profiling import with_profile
from sapwood.tasks.request import Request
from sapwood.tasks.study import Study, prepare


def summarize_study(study: Study) -> tuple[PlainRuleSet, Tally]:
    summary = summarize(study.population, _space(study), study.request.run)
    notes = [*study.notes, *_guessed_codes(study, summary.rules), *summary.notes]
    found = PlainRuleSet(summary.rules, study.origin, notes, summary.held_out)
    return with_profile(found, study.population), summary.tally


def rework(
    how: Literal["select", "refine", "alternatives"],
    saved: PlainRuleSet,
    data: Any,
    options: Options,
) -> PlainRuleSet:
    """The given rules have already seen these rows, so the result has no held-out figures."""
    study, rules = prepare(data, Request(options, saved)), saved.rules
    require_columns({name for rule in rules for name in rule.columns}, study.kinds)
    population, space, run = study.population, _space(study), study.request.run
    if how == "alternatives":
        reworked, _ = with_alternatives(rules, population, population.sample(), space, run)
        return with_profile(PlainRuleSet(reworked, study.origin, study.notes), population)
    if how == "select" or not rules:
        reworked = select_by_novelty(rules, population.sample(), options)
    else:
        reworked, _ = search(population, replace(space, seeds=tuple(rules)), run.random(4, 0))
    reworked, _ = measure(reworked, population)
    return with_profile(PlainRuleSet(reworked, study.origin, study.notes), population)


def _space(study: Study) -> SearchSpace:
    return SearchSpace(study.features, study.request.options)


def _guessed_codes(study: Study, rules: Sequence[PlainRule]) -> list[Note]:
    lists = (c for c in conditions_in(rules) if c.op in Membership.ops and c.term == "column")
    listed = {condition.columns[0] for condition in lists}
    numbers = [f.names[0] for f in study.features if f.is_plain_number]
    codes = [name for name in numbers if name in listed]
    study.kinds.update(dict.fromkeys(codes, "number, also as codes"))
    return [CODES(*codes)] if codes else []
