"""The rule learners that the summary is compared with, each within the same budget.

A learner takes rows and labels, and returns a function that predicts and its number of conditions.
"""

import warnings

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.preprocessing import TargetEncoder
from sklearn.tree import DecisionTreeClassifier

import sapwood

MOST_RULES, MOST_CONDITIONS = 10, 40


def conditions_in(rules):
    """A two-column term counts as two, and a list as one for each value."""
    return sum(
        len(c.value) if isinstance(c.value, tuple) else len(c.columns)
        for rule in rules
        for c in rule.conditions
    )


def summary(rows, labels):
    rules = sapwood.summarize(rows, labels)
    return rules.predict, conditions_in(rules)


def _anomalous_paths(tree, node=0, bounds=frozenset()):
    """The number of distinct bounds on the way to each leaf that predicts an anomaly."""
    if tree.children_left[node] < 0:
        return [len(bounds)] if tree.value[node, 0].argmax() == 1 else []
    sides = ((tree.children_left, "<="), (tree.children_right, ">"))
    return [
        size
        for children, side in sides
        for size in _anomalous_paths(tree, children[node], bounds | {(tree.feature[node], side)})
    ]


def tree(rows, labels):
    """Of the sizes within the budget, the one with the best F1 in cross-validation."""
    rows_as_floats, labels = np.asarray(rows, dtype=np.float32), np.asarray(labels)
    folds, within_budget = StratifiedKFold(5, shuffle=True, random_state=0), []
    for leaves in (2, 4, 8, 12, 16, 20, 24, 32):
        model = DecisionTreeClassifier(max_leaf_nodes=leaves, random_state=0).fit(rows, labels)
        paths = _anomalous_paths(model.tree_)
        if len(paths) <= MOST_RULES and sum(paths) <= MOST_CONDITIONS:
            score = cross_val_score(model, rows_as_floats, labels, cv=folds, scoring="f1").mean()
            within_budget.append((score, model.predict, sum(paths)))
    return max(within_budget, key=lambda tried: tried[0])[1:]


def optimal_tree(rows, labels):
    """Give the `predict` of STreeD's tree of three levels that has the best F1 on these rows.

    It chooses among the 300 most telling cuts. Run with `uv run --with pystreed`: its own
    dependencies pin scikit-learn, so it is not in the `bench` group.
    """
    from pystreed import STreeDClassifier

    model = STreeDClassifier(
        "f1-score",
        max_depth=3,
        continuous_binarize_strategy="tree",
        n_thresholds=10,
        max_num_binary_features=300,
    )
    return model.fit(rows, labels).predict


def target_encoded(known, new, labels, codes):
    """Each code as its share of anomalies, fitted across folds on the known rows."""
    encoder = TargetEncoder(cv=StratifiedKFold(5, shuffle=True, random_state=0))
    known, new = known.copy(), new.copy()
    known[codes], new[codes] = (
        encoder.fit_transform(known[codes], labels),
        encoder.transform(new[codes]),
    )
    return known, new


def best_leaves(rows, labels, precision):
    """The purest leaves of a tree, for as long as together they have this precision."""
    model = DecisionTreeClassifier(max_leaf_nodes=32, min_samples_leaf=20, random_state=0)
    shares = model.fit(rows, labels).predict_proba(rows)[:, 1]
    cut = min(cut for cut in np.unique(shares) if labels[shares >= cut].mean() >= precision)
    return lambda new: model.predict_proba(new)[:, 1] >= cut


def ripper(rows, labels):
    import wittgenstein

    model = wittgenstein.RIPPER(
        max_rules=MOST_RULES, max_total_conds=MOST_CONDITIONS, random_state=0
    )
    with warnings.catch_warnings(action="ignore"):
        model.fit(rows, labels.astype(int), pos_class=1)
    # A condition is a bin, and a bin with two ends is two bounds.
    bounds = sum(1 + (" - " in str(c.val)) for rule in model.ruleset_.rules for c in rule.conds)
    return lambda new: np.array(model.predict(new), dtype=bool), bounds


def skope(rows, labels):
    from imodels import SkopeRulesClassifier

    model = SkopeRulesClassifier(max_depth=4, n_estimators=30, random_state=0)
    with warnings.catch_warnings(action="ignore"):
        model.fit(rows.to_numpy(), labels.astype(int))
    best = model.rules_without_feature_names_[:MOST_RULES]
    bounds = sum(len(str(rule).split(" and ")) for rule in best)
    return (
        lambda new: (
            model._predict_top_rules(new.to_numpy(), len(best)).astype(bool)
            if best
            else np.zeros(len(new), bool)
        ),
        bounds,
    )


def sirus_sides(rows, labels, seed):
    """The columns and sides that SIRUS's ten rules name, by its defaults."""
    from sirus import SirusClassifier

    model = SirusClassifier(num_rules=MOST_RULES, random_state=seed).fit(rows, labels)
    return {(c.name, c.op[0]) for rule in model.rules_ for c in rule.conditions}


def boosting(rows, labels):
    return HistGradientBoostingClassifier(random_state=0).fit(rows, labels).predict, np.nan
