"""The contest between three tiers of features, each searched on the same folds.

The general tier judges each row alone, by what any site would have. The windowed tier also has
terms over earlier rows, which need history. The tied tier also has addresses, names and dates,
which may never recur. No prior knows that an address will not return; only held-out rows do.
"""

import math
from dataclasses import replace

from sapwood.base.running import stage
from sapwood.features.clock import is_time
from sapwood.features.feature import Feature, Tie
from sapwood.judge.entries import Entry
from sapwood.judge.folds import Plan
from sapwood.judge.windows import fit_with_windows, promising_windows
from sapwood.prepare.study import Study
from sapwood.rules.measures import Unit
from sapwood.rules.rule import conditions_in, windows_in
from sapwood.schema.context import wants_context
from sapwood.search.items import is_test_of
from sapwood.search.space import SearchSpace

LEAST_GAIN = 0.03  # in F score; less does not pay for the history that windows need
_LEAST_TIED_GAIN = 0.1  # nor less than this for a list that will go stale
_OVERWHELMING = 8.0  # nats to spare, which luck gives once in thousands of tables


def contest(study: Study, plan: Plan, space: SearchSpace) -> Entry:
    """Search the tiers from the plainest on. Each takes the lead only if it beats the leader."""
    features = [
        _among_episodes(f, space) if plan.units.are_incidents else f for f in space.features
    ]
    event_type = study.schema.who_and_when.event_type
    untied = replace(
        space,
        features=[feature for feature in features if not feature.tied_to],
        event_type=event_type.name if event_type else None,
    )
    unsearched = Entry.of(study, plan, untied)
    general = unsearched.searched()
    leader = _windowed_if_better(unsearched, general) or general
    # In one incident no hour or weekday comes round again, and its dates say more.
    tied = [f for f in features if f.tied_to and (plan.split or not _is_part_of_a_time(f))]
    return _tied_if_better(unsearched, tied, general, leader) or leader


def stands(entry: Entry) -> bool:
    """Test whether rules are worth showing: they beat chance, or their evidence is overwhelming."""
    return not entry.folds or entry.beats_chance or entry.fits[0].surplus > _OVERWHELMING


def standard_error(score: float, trials: int) -> float:
    """Estimate how far an F score may be off, as if it were a share of so many trials."""
    return math.sqrt(score * max(1 - score, 0) / trials)


def _among_episodes(feature: Feature, space: SearchSpace) -> Feature:
    """Tie an hour or a weekday, which may only stand in for dates, unless a given rule has it."""
    is_given = any(is_test_of(condition, feature) for condition in conditions_in(space.start))
    is_tied = _is_part_of_a_time(feature) and not is_given
    return replace(feature, tied_to=Tie.TIMES) if is_tied else feature


def _is_part_of_a_time(feature: Feature) -> bool:
    return is_time(feature) and feature.term != "column"


def _lead(entry: Entry, leader: Entry) -> tuple[float, float]:
    """Measure how far an entry is ahead where held out, and the standard error of that."""
    own, other = entry.held_out_f, leader.held_out_f
    return own - other, standard_error((own + other) / 2, entry.trials)


def _windowed_if_better(unsearched: Entry, general: Entry) -> Entry | None:
    """Windows must lead by a standard error, or keep within one and fit clearly better.

    Where episodes are few the folds can tell little, and without the second way in the plainer
    rules would always stay.
    """
    study = general.study
    # The built-in detector brings the terms that it flagged single rows by, but none for its cases.
    has_terms = not study.episodes.cases and any(feature.window for feature in study.features)
    if has_terms or not (wants_context(study.options) and general.folds):
        return None
    if min(general.fitted_f, general.held_out_f) > 1 - LEAST_GAIN:
        return None
    with stage("Looking at earlier rows"):
        windows = promising_windows(general)
    if not windows:
        return None
    entry = unsearched.widened(list(map(Feature.of_window, windows)))
    entry = replace(entry, fitter=fit_with_windows).searched(with_folds=False)
    fits_better = entry.fitted_f >= general.fitted_f + LEAST_GAIN
    could_lead = entry.fitted_f >= general.held_out_f + LEAST_GAIN
    if not windows_in(entry.rules) or not (fits_better or could_lead):
        return None
    entry = entry.searched()
    lead, error = _lead(entry, general)
    is_better = lead > max(error, LEAST_GAIN) or (fits_better and lead > -max(error, LEAST_GAIN))
    return entry if is_better and entry.beats_chance else None


def _tied_if_better(
    unsearched: Entry, tied: list[Feature], general: Entry, leader: Entry
) -> Entry | None:
    """Tied rules must lead by two standard errors, as a cut in time flatters what returns soon.

    Folds cannot test dates, nor a list of the entities that they hold out. Such rules only
    describe these rows, and win where nothing holds up and they fit twice as well.
    """
    if not tied or leader.fitted_f > 1 - _LEAST_TIED_GAIN:
        return None
    entry = unsearched.widened(tied).searched(general.fits, with_folds=False)
    used = [feature for rule in entry.rules for feature in entry.grid.tied_features(rule)]
    if not used or entry.fitted_f < leader.fitted_f + _LEAST_TIED_GAIN:
        return None
    entry = entry.searched(general.fits)
    if entry.folds:
        lead, error = _lead(entry, leader)
        if lead > max(2 * error, _LEAST_TIED_GAIN):
            return entry
        if leader.beats_chance or all(_folds_can_test(feature, entry) for feature in used):
            return None
    return entry if entry.fitted_f > 2 * leader.fitted_f else None


def _folds_can_test(feature: Feature, entry: Entry) -> bool:
    split = entry.plan.split
    return feature.tied_to != Tie.DATES and not (split and split.by == Unit.GROUP)
