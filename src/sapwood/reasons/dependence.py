"""Which features depend on each other. Only those can be odd together and not apart."""

import numpy as np
from threadpoolctl import threadpool_limits

from sapwood.base.arrays import Bools, Floats, Ints
from sapwood.stats.evidence import log_likelihood_ratio

GROUP_SIZE = 5
MOST_ROWS = 65_536

_LEVELS = np.array([1 / 16, 3 / 16, 1 / 2, 13 / 16, 15 / 16])
_SPLITS = len(_LEVELS) + 1  # the last sets the missing values apart
_MOST_FEATURES = 400
_WORK = 4e9  # multiplications
_FEWEST_ROWS = 500
_FALSE_PAIRS = 1.0  # a bound on how many are expected. They cost only time


def dependent_pairs(values: Floats, categorical: Bools) -> Ints:
    """Pairs of features, the most dependent first. `values` is [feature, row], in random order.

    Each feature splits the rows in a few ways, and each two splits are given a G-test.
    """
    if len(values) < 2:
        return np.empty((0, 2), dtype=np.int64)
    with threadpool_limits(1):  # idle BLAS threads would spin on the cores that the search needs
        chosen = _most_correlated(values)
        rows = max(int(_WORK / (_SPLITS * len(chosen)) ** 2), _FEWEST_ROWS)
        values = values[chosen, :rows]
        evidence = _split_evidence(values, categorical[chosen])
    evidence = np.maximum(evidence, _repeat_evidence(values, categorical[chosen]))
    first, second = np.triu_indices(len(chosen), 1)
    strength = evidence[first, second]
    bar = np.log(len(strength) * _SPLITS**2 / _FALSE_PAIRS)
    best = np.argsort(-strength, kind="stable")[: np.count_nonzero(strength > bar)]
    return chosen[np.column_stack([first[best], second[best]])]


def dependent_groups(pairs: Ints, most: int) -> list[tuple[int, ...]]:
    """Around each feature, the few that are tied to it most closely. Groups may overlap."""
    features, ends = np.unique(pairs, return_inverse=True)
    links = np.zeros((len(features), len(features)))
    links[ends[:, 0], ends[:, 1]] = 1 + np.linspace(1, 0, len(pairs))
    links += links.T
    groups: dict[tuple[int, ...], None] = {}
    for seed in dict.fromkeys(ends.ravel().tolist()):
        members = [seed]
        while len(members) < GROUP_SIZE:
            pull = links[members].sum(axis=0)
            pull[members] = 0
            if not pull.any():
                break
            members.append(int(pull.argmax()))
        if len(members) > 2 and len(groups) < most:
            groups[tuple(features[sorted(members)].tolist())] = None
    return list(groups)


def _most_correlated(values: Floats) -> Ints:
    """In a wide table, the features whose ranks follow another's most closely."""
    count = len(values)
    if count <= _MOST_FEATURES:
        return np.arange(count)
    head = values[:, : max(int(_WORK / count**2), 100)]
    shuffle = np.random.default_rng(0).permuted(np.indices(head.shape)[1], axis=1)  # breaks ties
    ranks = np.lexsort((shuffle, head)).argsort(axis=1).astype(np.float32)
    ranks -= ranks.mean()
    closest = np.empty(count)
    for start in range(0, count, _MOST_FEATURES):
        products = np.abs(ranks[start : start + _MOST_FEATURES] @ ranks.T)
        np.fill_diagonal(products[:, start:], 0)
        closest[start : start + _MOST_FEATURES] = products.max(axis=1)
    return np.sort(np.argsort(-closest, kind="stable")[:_MOST_FEATURES])


def _split_evidence(values: Floats, categorical: Bools) -> Floats:
    """For each two features, the greatest log-likelihood ratio between a split of each."""
    count, rows = values.shape
    splits = np.empty((count, _SPLITS, rows), dtype=np.float32)
    for sides, column, is_category in zip(splits, values, categorical, strict=True):
        sides[-1] = np.isnan(column)
        ordered = np.sort(column)
        cuts = ordered[(_LEVELS * max(rows - 1 - sides[-1].sum(), 0)).astype(int), None]
        if is_category:
            sides[:-1] = column == np.arange(len(_LEVELS))[:, None]  # the commonest
        else:
            sides[:-1] = np.where(_LEVELS[:, None] <= 0.5, column <= cuts, column >= cuts)
    flat = splits.reshape(-1, rows)
    sizes = flat.sum(axis=1).astype(np.int64)
    entropy = np.arange(rows + 1) * np.log(np.arange(rows + 1).clip(1))  # n ln n, looked up
    margins = entropy[sizes] + entropy[rows - sizes]
    evidence = np.empty((count, count))
    for feature, shared in enumerate((flat @ flat.T).reshape(count, _SPLITS, count * _SPLITS)):
        both, splits_of_one = (
            shared.astype(np.int64),
            slice(feature * _SPLITS, (feature + 1) * _SPLITS),
        )
        left = sizes[splits_of_one, None] - both
        cells = entropy[both] + entropy[left] + entropy[sizes - both] + entropy[rows - sizes - left]
        ratios = cells + entropy[rows] - margins - margins[splits_of_one, None]
        evidence[feature] = ratios.reshape(_SPLITS, count, _SPLITS).max(axis=(0, 2))
    return evidence


def _repeat_evidence(values: Floats, categorical: Bools) -> Floats:
    """The same for categories too many to split by: do rows that share one share another?"""
    evidence, among = np.zeros((len(values), len(values))), np.flatnonzero(categorical)
    codes = values[among]
    usual = np.clip((codes[:, 1:] == codes[:, :-1]).sum(axis=1) + 1, 1, None) / (codes.shape[1] + 1)
    for feature, column in zip(among, codes, strict=True):
        if not (column > len(_LEVELS)).any():
            continue
        order = np.argsort(column, kind="stable")
        alike = np.flatnonzero(column[order[1:]] == column[order[:-1]])
        if len(alike):
            rate = (codes[:, order[alike]] == codes[:, order[alike + 1]]).mean(axis=1)
            rate = np.clip(rate, usual, 1 - 1e-9)
            trials = len(alike) / 2  # only half count, since `usual` is an estimate too
            evidence[feature, among] = log_likelihood_ratio(rate * trials, trials, usual)
    return np.maximum(evidence, evidence.T)
