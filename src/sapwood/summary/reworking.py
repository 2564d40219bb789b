"""The three mends for rules that the caller already has: select, refine, and alternatives."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

from sapwood.base.options import Options, missing_codes
from sapwood.engines.population import measure
from sapwood.judge.entries import Entry
from sapwood.judge.folds import plan_folds
from sapwood.prepare.request import Request
from sapwood.prepare.study import prepare
from sapwood.rules.condition import fields_read
from sapwood.rules.rule import PlainRule, conditions_in
from sapwood.rules.rule_set import PlainRuleSet
from sapwood.search.selection import select_by_novelty
from sapwood.summary.alternatives import with_alternatives
from sapwood.summary.cautions import with_cautions
from sapwood.summary.profiling import ready_to_save
from sapwood.summary.summarizing import search_space, with_windows_of


def rework(
    how: Literal["select", "refine", "alternatives"],
    saved: PlainRuleSet,
    data: Any,
    options: Options,
) -> PlainRuleSet:
    """The given rules have already seen these rows, so the result has no held-out figures."""
    study = prepare(data, Request(_with_codes_of(saved.rules, options), saved))
    rules = study.request.saved.rules
    study = with_windows_of(rules, study)
    space = replace(search_space(study), seeds=tuple(rules) if how == "refine" else ())
    entry = Entry.of(study, plan_folds(study)._replace(split=None), space)
    if how == "alternatives":
        reworked, tally = with_alternatives(rules, entry)
    elif how == "refine":
        reworked, tally = measure(entry.searched().rules if rules else [], study.population)
    else:
        fitting = [rule for rule in rules if all(map(space.allows, rule.conditions))]
        chosen = select_by_novelty(fitting, entry.sample, options)
        reworked, tally = measure(chosen, study.population)
    found = PlainRuleSet(with_cautions(reworked, entry), study.origin, study.notes, tally=tally)
    return ready_to_save(found, study)


def _with_codes_of(rules: Sequence[PlainRule], options: Options) -> Options:
    """What the rules take for a missing value stays one, whether or not it looks like a code."""
    codes = dict(missing_codes(options))
    for field in fields_read(*conditions_in(rules)):
        if field.column.missing:
            codes[field.name] = (*codes.get(field.name, ()), *field.column.missing)
    return options | {"missing": codes}
