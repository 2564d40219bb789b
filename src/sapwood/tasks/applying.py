"""Existing rules on new data: which rows they match, and how they hold up."""

from dataclasses import replace
from typing import Any

import polars as pl

from sapwood.base.errors import InputError, require_columns
from sapwood.base.options import FileOptions, FlagOptions, Keywords, LabelKeywords
from sapwood.base.words import option
from sapwood.engines.opening import is_relation
from sapwood.rules.measures import Tally
from sapwood.rules.rule import Rule
from sapwood.rules.ruleset import RuleSet, found_rules, origin_of
from sapwood.search.population import Sample, measure
from sapwood.table.frames import is_spark, with_columns
from sapwood.tasks.marks import marked_in_engine
from sapwood.tasks.new_data import NewData, NewRows, open_new


def apply_rules(rules: RuleSet, data: Any, files: FileOptions) -> Any:
    if is_spark(data) or is_relation(data):
        require_columns([name for rule in rules for name in rule.columns], data.columns)
        return marked_in_engine(rules, data)
    new = open_new(rules, data, files, FlagOptions(), in_memory=True)
    if isinstance(new, NewRows) and new.sheet.native is not None:
        return with_columns(new.sheet, new.marks())
    return pl.concat(new.marked(typed=True))


def measure_rules(rules: RuleSet, data: Any, labels: object, options: dict[str, Any]) -> RuleSet:
    return measured(_open_labelled(rules, data, labels, options))[0]


def measured(new: NewData) -> tuple[RuleSet, Tally, str]:
    """The rules with stats, their tally, and which label was taken as anomalous."""
    population, flagged_by = new.population()
    present = set(new.names)

    def with_usable_alternatives(rule: Rule) -> Rule:
        usable = (other for other in rule.alternatives if present.issuperset(other.columns))
        return replace(rule, alternatives=tuple(usable))

    rules, tally = measure([with_usable_alternatives(rule) for rule in new.rules], population)
    return found_rules(rules, new.notes, origin_of(new.rules)), tally, flagged_by


def sample_for(rule: Rule, data: Any, labels: object, options: dict[str, Any]) -> Sample:
    """Labelled rows with the rule's columns, to draw it on."""
    alone = RuleSet([Rule(rule.conditions)])
    return _open_labelled(alone, data, labels, options).population()[0].sample()


def _open_labelled(rules: RuleSet, data: Any, labels: object, options: dict[str, Any]) -> NewData:
    if labels is None:
        raise InputError(f"This needs {option('labels')}: a column's name, or one for each row.")
    keywords = Keywords.checked(options, LabelKeywords)
    keywords.given["labels"] = labels
    return open_new(rules, data, keywords.take(FileOptions), keywords.take(FlagOptions))
