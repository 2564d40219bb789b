"""A search that the user steers: among the rows of `where`, and on from the rules of `start`.

It sees only those rows, less any that a rule kept as it is matches. Its rules and its figures are
then made those of the whole data, which is what new data will be compared with.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from sapwood.base.errors import InputError
from sapwood.base.notes import Note, NoteTemplate, Severity
from sapwood.base.words import option, percent
from sapwood.engines.population import measure
from sapwood.features.feature import Feature
from sapwood.prepare.study import Study
from sapwood.rules.condition import Condition, tested_columns
from sapwood.rules.measures import HeldOut, Stats
from sapwood.rules.phrases import abridged
from sapwood.rules.rule import PlainRule, conditions_in, windows_in
from sapwood.rules.rule_set import PlainRuleSet
from sapwood.search.items import is_test_of
from sapwood.search.objective import FEWEST_ANOMALIES
from sapwood.search.space import SearchSpace
from sapwood.summary.verdicts import UNCOVERED

Search = Callable[[Study, SearchSpace], PlainRuleSet]

_MOST = 0.5  # of a rule's rows, or of its anomalies

AMONG = NoteTemplate(
    Severity.OUTCOME,
    "The search was among the {rows:#row} where {rule}, which hold {anomalies:,} of the "
    "{total:#anomaly/anomalies}. Every other figure is of all the rows.",
)
KEPT = NoteTemplate(Severity.INFO, "Kept as it was given, since {cause}: {rule}.")
DROPPED = NoteTemplate(
    Severity.WARNING, "No rule like this one from {--start} holds up, so it was dropped: {rule}."
)


def steered(study: Study, space: SearchSpace, search: Search) -> PlainRuleSet:
    """Search as the request's `where` and saved rules say. `space` is that of all the rows."""
    where, given = study.request.where, study.request.saved.rules
    first = where.conditions if where else ()
    _require_allowed([*first, *conditions_in(given)], space)
    among = study.population.tally([PlainRule(first)]).stats(0) if first else None
    if among and not among.anomalies:
        extent = "no anomaly" if among.matched else "no row"
        raise InputError(f"{option('where', str(where))} matches {extent}.")

    start, _ = measure([_led_by(first, rule) for rule in given], study.population)
    causes = {rule: _why_kept(rule, first, space) for rule in start}
    kept = [rule for rule in causes if causes[rule]]
    refined = [rule for rule in causes if not causes[rule]]
    narrow = study.narrowed(where, kept)
    inner = _narrowed(space, narrow, [PlainRule(_after(first, rule)) for rule in refined])
    found = search(narrow, inner) if narrow.population.totals.all() else PlainRuleSet(())

    rules = [*kept, *(_led_by(first, rule) for rule in found.rules)]
    is_enough = among and among.precision > _MOST and not found.rules
    if where and is_enough and narrow.population.totals[1]:
        rules.append(where)  # nothing needs telling apart within it
    everyone = study.with_windows(windows_in(rules))
    rules, tally = measure(rules, everyone.population)

    notes = [KEPT(cause=causes[rule], rule=abridged(rule.conditions)) for rule in kept]
    notes += _dropped(refined, rules, everyone)
    if among:
        counts = {"rows": among.matched, "anomalies": among.anomalies}
        notes.append(AMONG(rule=abridged(first), total=among.total_anomalies, **counts))
    together, held_out = tally.together(), found.held_out
    if rules and (left := together.total_anomalies - together.anomalies):
        notes.append(UNCOVERED(count=left, share=percent(1 - together.recall)))
    if rules and not found.rules:  # what the search says of finding none would mislead
        found, held_out = PlainRuleSet(()), None
    if held_out:
        searched = int(narrow.population.totals[1])
        held_out = _of_all(held_out, tally.together(len(kept)), together, searched)
        held_out = replace(
            held_out, times_found=(held_out.folds,) * len(kept) + held_out.times_found
        )
    notes += [note for note in found.notes if note.template != UNCOVERED]
    return PlainRuleSet(rules, study.origin, notes, held_out, tally=tally)


def _require_allowed(conditions: Iterable[Condition], space: SearchSpace) -> None:
    for condition in conditions:
        if not space.allows(condition):
            raise InputError(
                f"{option('target', space.options['target'])} cannot express {condition}."
            )


def _after(first: Sequence[Condition], rule: PlainRule) -> list[Condition]:
    return [condition for condition in rule.conditions if condition not in first]


def _led_by(first: Sequence[Condition], rule: PlainRule) -> PlainRule:
    others = [_led_by(first, other) for other in rule.alternatives]
    return PlainRule([*first, *_after(first, rule)], None, others, rule.cautions)


def _why_kept(rule: PlainRule, first: Sequence[Condition], space: SearchSpace) -> str:
    """Say why a rule is not for the search to refine. It would lose conditions, or be dropped."""
    assert rule.stats
    own = _after(first, rule)
    if not own or not all(_is_searchable(condition, space.features) for condition in own):
        return "the search has no such test"
    if sum(len(tested_columns(condition)) for condition in own) > space.options["max_conditions"]:
        return f"it is longer than {option('max_conditions', space.options['max_conditions'])}"
    is_right = rule.stats.anomalies >= _MOST * rule.stats.matched
    if is_right and rule.stats.anomalies < FEWEST_ANOMALIES:
        return "it matches too few rows to refine"
    return ""


def _is_searchable(condition: Condition, features: Sequence[Feature]) -> bool:
    names = tested_columns(condition)
    if len(names) == 2:
        plain = {feature.names[0] for feature in features if feature.is_plain_number}
        return plain >= set(names) and not isinstance(condition.value, tuple | None)
    alike = [f for f in features if (f.term, f.names) == (condition.term, names)]
    if condition.value is None:
        return any(feature.tests_presence for feature in alike)
    # Among amounts, a list of several values has no two bounds that say it.
    is_list = condition.op == "in" and len(condition.value) > 1
    return any(is_test_of(condition, f) and (f.categorical or not is_list) for f in alike)


def _narrowed(space: SearchSpace, study: Study, start: Sequence[PlainRule]) -> SearchSpace:
    """Leave out the features that are the same in all these rows, as most are in a wide log."""
    cells = study.population.sample().table.cells
    features = [f for f in space.features if cells[f.names[0]].n_unique() > 1]
    # Of two features that do equally well, the search takes the first, so the user's go first.
    chosen = tested_columns(*conditions_in(start))
    features.sort(key=lambda feature: feature.names[0] not in chosen)
    room = max(space.options["max_rules"] - len(study.besides), len(start))
    return replace(
        space, features=features, start=start, options=space.options | {"max_rules": room}
    )


def _dropped(start: Sequence[PlainRule], rules: Sequence[PlainRule], study: Study) -> list[Note]:
    """Name the rules most of whose anomalies the result does not match."""
    if not start:
        return []
    lost = study.population.unmatched_by(rules).tally(start).matched[:, 1]
    return [
        DROPPED(rule=abridged(rule.conditions))
        for rule, count in zip(start, lost, strict=True)
        if rule.stats and count >= _MOST * rule.stats.anomalies
    ]


def _of_all(held_out: HeldOut, kept: Stats, together: Stats, searched: int) -> HeldOut:
    """Turn figures for the `searched` anomalies into those for all, with the kept rules' rows."""
    if searched == together.total_anomalies and not kept.matched:
        return held_out

    def recall(share: float) -> float:
        return (kept.anomalies + share * searched) / together.total_anomalies

    def precision(share: float) -> float:
        hits = kept.anomalies + share * (together.matched - kept.matched)
        return hits / together.matched if together.matched else share

    recalls, precisions = held_out.recall_range, held_out.precision_range
    return replace(
        held_out,
        precision=precision(held_out.precision),
        recall=recall(held_out.recall),
        precision_range=precisions and (precision(precisions[0]), precision(precisions[1])),
        recall_range=recalls and (recall(recalls[0]), recall(recalls[1])),
        # These two were counted among the searched rows alone.
        by_episode=None,
        alerts=None,
    )
