"""Existing rules measured on new data."""

from dataclasses import replace
from typing import Any

from sapwood.base.errors import InputError
from sapwood.base.options import Options
from sapwood.base.words import option
from sapwood.engines.population import Population, measure
from sapwood.monitor.alerts import recounted, saved_columns
from sapwood.monitor.new_rows import NewRows, open_new
from sapwood.prepare.echoes import with_echoes, with_echoes_among
from sapwood.prepare.flagging import has_labels
from sapwood.rules.measures import Tally
from sapwood.rules.rule import PlainRule, with_export_facts
from sapwood.rules.rule_set import Origin, PlainRuleSet
from sapwood.summary.export_facts import export_facts
from sapwood.summary.profiling import rows_to_draw, with_profile


def open_labelled(saved: PlainRuleSet, data: Any, options: Options) -> NewRows:
    if not has_labels(options):
        raise InputError(
            f"This needs {option('labels')}: a column's name, or one for each row; "
            f"or a condition in {option('flag')}."
        )
    new = open_new(saved, data, options, asked=saved_columns(saved))
    # These rows may be drawn, so the guard must know their echoes. An engine has opened every
    # column, but in memory those that no rule needs are only in the sheet.
    guard = with_echoes(saved.origin.guard, new.population)
    origin = replace(new.saved.origin, guard=with_echoes_among(guard, new.loaded.sheet.cells))
    return replace(new, saved=replace(new.saved, origin=origin))


def measured(new: NewRows) -> tuple[PlainRuleSet, Tally, str]:
    """The rules with stats, their tally, and which label was taken as anomalous."""
    flagged = new.flagged()
    rows, origin = flagged.population, new.saved.origin
    rules, tally = measure([_with_facts(rule, rows, origin) for rule in new.saved.rules], rows)
    found = PlainRuleSet(rules, origin, [*new.notes, *flagged.notes], None, tally.together(), tally)
    if {field.name for field in new.known.needed} - origin.profiles.keys():
        origin = origin.plus(with_profile(found, rows).origin).with_names_taken(new.all_names)
    origin = replace(origin, labels=origin.labels or flagged.labels, rows=rows_to_draw(rules, rows))
    found = replace(found, origin=origin)
    return recounted(found, flagged.population), tally, flagged.by


def _with_facts(rule: PlainRule, rows: Population, origin: Origin) -> PlainRule:
    """A rule that is measured for the first time learns what the exports must know of it."""
    if rule.stats:
        return rule
    return with_export_facts(rule, export_facts(rule, rows, None, allow=origin.is_allow_list))


def only_settled(saved: PlainRuleSet, data: Any, options: Options) -> PlainRuleSet:
    """Settle typed rules, and count nothing, as there are no labels."""
    found = measured(open_new(saved, data, options | {"history": []}))[0]
    rules = [replace(rule, stats=None) for rule in found.rules]
    return replace(found, rules=rules, together=None, tally=None)
