"""One whole search on one sample: screen, cover, try two-column terms, and tidy."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from sapwood.base.arrays import Bools, total
from sapwood.base.options import Options, as_names
from sapwood.data.features import Feature
from sapwood.expr.condition import Condition
from sapwood.expr.evaluate import all_hold, holds
from sapwood.expr.rule import PlainRule
from sapwood.expr.tests import Membership
from sapwood.search.population import Sample, score_on
from sapwood.search.summary.codes import acts_as_code
from sapwood.search.summary.copies import with_copies
from sapwood.search.summary.cover import Cover, GridRule
from sapwood.search.summary.grid import Binned, make_grid
from sapwood.search.summary.noise import plainer_rules
from sapwood.search.summary.pairs import promising_pairs
from sapwood.search.summary.thresholds import to_pick, to_rules

_MOST_FEATURES = 256
PAIR_MARGIN = 2.0
# The teacher has already voted most luck down, and its blur makes true rules look less pure.
DOUBT_WITH_COPIES = 0.5


@dataclass(frozen=True)
class SearchSpace:
    """What a search may use."""

    features: Sequence[Feature]
    options: Options
    seeds: Sequence[PlainRule] = ()  # rules to start from, in place of saplings


def bin_features(
    sample: Sample, space: SearchSpace, rules: Sequence[PlainRule] = ()
) -> list[Binned]:
    """The features worth searching, with those that the given rules use."""
    features = [Binned.of(feature, sample) for feature in space.features]
    if len(features) > _MOST_FEATURES:
        needed = {name for rule in rules for name in rule.columns}
        merit = [_merit(b, sample) + 2 * (b.encoding.feature.names[0] in needed) for b in features]
        features = [
            features[at] for at in np.sort(np.argsort(merit, kind="stable")[-_MOST_FEATURES:])
        ]
    plain = {
        b.encoding.feature.names[0]: b.encoding.feature
        for b in features
        if b.encoding.feature.is_plain_number
    }
    extra = [
        replace(b.encoding.feature, categorical=True)
        for b in features
        if b.encoding.feature.names[0] not in as_names(space.options["numeric"])
        and acts_as_code(b.encoding, b.values, sample)
    ]
    for condition in (condition for rule in rules for condition in rule.conditions):
        if condition.op in Membership.ops and condition.term == "column":
            extra += [replace(plain[n], categorical=True) for n in condition.columns if n in plain]
        if len(condition.columns) == 2 and set(condition.columns) <= set(plain):
            columns = tuple(plain[name].columns[0] for name in condition.columns)
            extra.append(Feature(condition.term, condition.columns, columns))
    return features + [Binned.of(feature, sample) for feature in dict.fromkeys(extra)]


def _merit(binned: Binned, sample: Sample) -> float:
    """How far apart the anomalies' and the normal rows' distributions are, from 0 to 1."""
    shares = sample.flags / sample.flags.sum() - ~sample.flags / (~sample.flags).sum()
    by_code = np.bincount(binned.codes, shares)
    if binned.encoding.feature.categorical:
        return float(np.abs(by_code).sum() / 2)
    return float(np.ptp(np.cumsum(by_code)))


def fit_rules(
    sample: Sample, space: SearchSpace, random: np.random.Generator, start: Sequence[PlainRule] = ()
) -> list[PlainRule]:
    """`start` holds the rules of an earlier search, to be adjusted to this sample."""
    if sample.flags.all() or not sample.flags.any():
        return []
    features = own = bin_features(sample, space, [*start, *space.seeds])
    taught = with_copies(sample, features, random)
    real = np.arange(len(taught.flags)) < len(sample.flags)
    if not real.all():
        features = [Binned.of(b.encoding.feature, taught) for b in features]

    def search(among: Sequence[Binned]) -> tuple[Cover, list[GridRule]]:
        grid, room = make_grid(among, taught), space.options["max_conditions"]
        seeds, begun = (
            [to_pick(rule, among, grid, taught.table, room) for rule in rules]
            for rules in (space.seeds, start)
        )
        cover = Cover(grid, space.options, random, seeds, 1.0 if real.all() else DOUBT_WITH_COPIES)
        return cover, cover.pruned(cover.adjusted(begun) if start else cover.build())

    cover, picks = search(features)
    wants_pairs = space.options["pairs"] and not start and not space.seeds
    if wants_pairs and (pairs := promising_pairs(features, cover, picks)):
        wider = features + [Binned.of(pair, taught) for pair in pairs]
        rival, rival_picks = search(wider)
        if rival.worth(rival_picks) > cover.worth(picks) + PAIR_MARGIN * cover.price:
            features, cover, picks = wider, rival, rival_picks
    if real.all():
        rules = tidy(to_rules(picks, features, cover, real), sample)
    else:
        rules = tidy(_unpatched(picks, features, cover, real, sample), sample)
        rules = _borne_out(rules, sample, cover.false_alarm_cost(picks))
    if not space.seeds:
        own = own + [Binned.of(pair.encoding.feature, sample) for pair in features[len(own) :]]
        rules = plainer_rules(rules, sample, own, space.options, random)
    return tidy(rules, sample)


def _unpatched(
    picks: Sequence[GridRule], features: Sequence[Binned], cover: Cover, real: Bools, sample: Sample
) -> list[PlainRule]:
    """Copies can push a bound off its place, and a small rule then patches what it has lost."""
    rules, beta = to_rules(picks, features, cover, real), cover.options["beta"]
    while len(picks) > 1:
        picks = max(combinations(picks, len(picks) - 1), key=cover.score)
        fewer = to_rules(picks, features, cover, real)
        if score_on(fewer, sample, beta) < score_on(rules, sample, beta):
            break
        rules = fewer
    return rules


def _borne_out(rules: Sequence[PlainRule], sample: Sample, false_alarm: float) -> list[PlainRule]:
    """Copies can make one stray anomaly look like a kind, so each rule must pay on real rows."""
    gains = sample.weights * np.where(sample.flags, 1, -false_alarm)
    matched = {rule: all_hold(rule.conditions, sample.table) for rule in rules}
    while matched:
        alone = np.sum(list(matched.values()), axis=0) == 1
        surplus = {
            rule: total(gains, rows & alone) - max(2, len(rule.conditions))
            for rule, rows in matched.items()
        }
        poorest = min(surplus, key=surplus.__getitem__)
        if surplus[poorest] >= 0:
            break
        del matched[poorest]
    return list(matched)


def tidy(rules: Sequence[PlainRule], sample: Sample) -> list[PlainRule]:
    """Order the rules by the anomalies that they add, without idle rules or conditions."""
    rules = [without_idle_conditions(rule, sample) for rule in rules]
    hits = {rule: all_hold(rule.conditions, sample.table) & sample.flags for rule in rules}
    for rule in sorted(hits, key=lambda rule: np.count_nonzero(hits[rule])):
        others = [rows for other, rows in hits.items() if other != rule]
        if not np.any(hits[rule] & ~np.logical_or.reduce([np.zeros_like(sample.flags), *others])):
            del hits[rule]
    ordered, uncovered = [], sample.flags.copy()
    while hits:
        ordered.append(max(hits, key=lambda rule: np.count_nonzero(hits[rule] & uncovered)))
        uncovered &= ~hits.pop(ordered[-1])
    return ordered


def without_idle_conditions(rule: PlainRule, sample: Sample) -> PlainRule:
    passes = {c: holds(c, sample.table) for c in _with_lists_joined(rule.conditions)}
    matched = np.logical_and.reduce(list(passes.values()))
    for condition in list(passes):
        others = [rows for other, rows in passes.items() if other != condition]
        if others and np.array_equal(np.logical_and.reduce(others), matched):
            del passes[condition]
    return PlainRule(passes)


def _with_lists_joined(conditions: Sequence[Condition]) -> list[Condition]:
    """Two lists of one term say no more than one does."""
    joined: dict[object, Condition] = {}
    for condition in conditions:
        key = (condition.term, condition.columns) if condition.op in Membership.ops else condition
        if key in joined and condition.op in Membership.ops:
            one, other = sorted([joined[key], condition], key=lambda item: item.op)
            if one.op == "not in":
                values = {*one.value, *other.value}
            else:
                values = {
                    value for value in one.value if (value in other.value) == (other.op == "in")
                }
            condition = replace(one, value=values or one.value)  # noqa: PLW2901
        joined[key] = condition
    return list(joined.values())
