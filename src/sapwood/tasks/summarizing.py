"""The summary of a study, and the three mends applied to rules that the caller already has."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

from sapwood.base.errors import require_columns
from sapwood.base.options import SearchKeywords
from sapwood.rules.condition import LISTS
from sapwood.rules.measures import Tally
from sapwood.rules.rule import Rule
from sapwood.rules.ruleset import RuleSet, found_rules, origin_of
from sapwood.search.population import measure
from sapwood.search.summary import procedure
from sapwood.search.summary.fitting import Brief
from sapwood.search.summary.selection import select_by_novelty
from sapwood.table.roles import codes_note
from sapwood.tasks.study import Request, Study, prepare


def summarize_study(study: Study) -> tuple[RuleSet, Tally]:
    summary = procedure.summarize(study.population, _brief(study), study.request.run)
    notes = [*study.notes, *_guessed_codes(study, summary.rules), *summary.notes]
    return found_rules(summary.rules, notes, study.origin, summary.held_out), summary.tally


def rework(
    how: Literal["select", "refine", "alternatives"],
    rules: RuleSet,
    data: Any,
    labels: object,
    options: dict[str, Any],
) -> RuleSet:
    """The given rules have already seen these rows, so the result has no held-out figures."""
    request = Request.of(labels, options, SearchKeywords)
    request.earlier_labels = origin_of(rules).labels
    study = prepare(data, request)
    require_columns({name for rule in rules for name in rule.columns}, study.kinds)
    population, brief, run = study.population, _brief(study), request.run
    if how == "alternatives":
        reworked, _ = procedure.with_alternatives(
            rules, population, population.sample(), brief, run
        )
        return found_rules(reworked, study.notes, study.origin)
    if how == "select" or not rules:
        reworked = select_by_novelty(rules, population.sample(), request.search)
    else:
        reworked, _ = procedure.search(
            population, replace(brief, seeds=tuple(rules)), run.random(4, 0)
        )
    return found_rules(measure(reworked, population)[0], study.notes, study.origin)


def _brief(study: Study) -> Brief:
    return Brief(study.features, study.request.search, study.request.columns.numeric)


def _guessed_codes(study: Study, rules: Sequence[Rule]) -> list[str]:
    shown = [rule for main in rules for rule in (main, *main.alternatives)]
    listed = {
        c.columns[0]
        for rule in shown
        for c in rule.conditions
        if c.op in LISTS and c.term == "column"
    }
    codes = [name for name, kind in study.kinds.items() if kind == "number" and name in listed]
    study.kinds.update(dict.fromkeys(codes, "number, also as codes"))
    return [codes_note(codes)] if codes else []
