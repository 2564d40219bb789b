"""The summary of a study: the rules that its search finds, counted on all its rows."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from sapwood.base.errors import InputError, require_choice, require_columns
from sapwood.base.words import option
from sapwood.export.targets import TARGETS, expresses
from sapwood.features.feature import Feature
from sapwood.features.thresholds import condition_on
from sapwood.judge.contest import contest, stands
from sapwood.judge.folds import plan_folds
from sapwood.judge.holdout import hold_out
from sapwood.prepare.flagging import as_column
from sapwood.prepare.study import Study
from sapwood.rules.condition import Condition
from sapwood.rules.measures import Tally
from sapwood.rules.rule import PlainRule, windows_in
from sapwood.rules.rule_set import MeanScores, PlainRuleSet
from sapwood.search.fitting import Fit
from sapwood.search.precision import falls_short
from sapwood.search.space import SearchSpace
from sapwood.summary.alternatives import with_alternatives
from sapwood.summary.cautions import with_cautions
from sapwood.summary.profiling import ready_to_save
from sapwood.summary.steering import steered
from sapwood.summary.verdicts import summary_notes


def summarize_study(study: Study) -> tuple[PlainRuleSet, Tally]:
    """Search on a sample, judge on rows held out, and count the winner's rules on all the rows."""
    if study.options["where"] is None and study.options["start"] is None:
        found, study = _search(study, search_space(study))
    else:
        study = with_windows_of(study.request.saved.rules, study)
        found = steered(study, search_space(study), lambda *part: _search(*part)[0])
        study = study.with_windows(windows_in(found.rules))
    tally = found.tally
    assert tally
    notes = [*study.notes, *found.notes]
    found = replace(found, notes=notes, mean_scores=_mean_scores(found.rules, study))
    return ready_to_save(found, study), tally


def _search(study: Study, space: SearchSpace) -> tuple[PlainRuleSet, Study]:
    """Give the rules, and the study with any terms over earlier rows that they were chosen from."""
    plan = plan_folds(study)
    winner = contest(study, plan, space)
    wanted = study.options["min_precision"]
    if winner.rules and winner.folds and falls_short(winner.held_out.precision, wanted):
        winner = contest(study, plan, replace(space, overfits=True))
    if not stands(winner):
        winner = replace(winner, fits=[Fit([]), *winner.fits[1:]])
    rules, tally = with_alternatives(winner.rules, winner)
    rules, notes = with_cautions(rules, winner), list(summary_notes(winner, tally))
    return PlainRuleSet(rules, study.origin, notes, hold_out(winner), tally=tally), winner.study


def _mean_scores(rules: Sequence[PlainRule], study: Study) -> dict[PlainRule, MeanScores]:
    if study.options["scores"] is None or not rules:
        return {}
    rows, column = as_column(study.population, study.options["scores"], "score")
    *each, whole = rows.sums(rules, column)
    return {
        rule: MeanScores(_mean(*own), _mean(*(whole - own)))
        for rule, own in zip(rules, each, strict=True)
    }


def _mean(total: float, count: float) -> float | None:
    return float(total / count) if count > 0 else None


def with_windows_of(rules: Sequence[PlainRule], study: Study) -> Study:
    """Make the rules' terms over earlier rows features, once the data is known to have them."""
    require_columns({name for rule in rules for name in rule.columns}, study.kinds)
    if (windows := windows_in(rules)) and study.options["weight"] is not None:
        raise InputError(
            f"{windows[0].name} looks at earlier rows one by one, so it cannot go with "
            f"{option('weight')}."
        )
    return study.with_windows(windows)


def search_space(study: Study) -> SearchSpace:
    schema, options = study.schema, study.options
    features = [*schema.features, *schema.patterns, *schema.dates, *schema.second_readings]
    if (group := options["group"]) is not None and study.kinds[group] in ("label", "score"):
        raise InputError(
            f"{group!r} is the {study.kinds[group]}, so it cannot be {option('group')} too. "
            "A group is the unit that will be new, such as a host."
        )
    if (target := options["target"]) is None:
        return SearchSpace(features, options, guard=study.guard)
    require_choice(option("target").rstrip("="), target, TARGETS)
    allows = partial(expresses, target)
    features = [_as_exported(feature, allows) for feature in features]
    return SearchSpace(features, options, allows=allows, guard=study.guard)


def _as_exported(feature: Feature, allows: Callable[[Condition], bool]) -> Feature:
    """An export may take a column, and yet have no sound test for its gaps."""
    tests = (condition_on(feature, op) for op in ("is missing", "is present"))
    return replace(feature, tests_presence=feature.tests_presence and all(map(allows, tests)))
