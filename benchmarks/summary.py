"""The quality of the summary. `--quick` leaves out RIPPER, skope-rules and boosting."""

import sys

import numpy as np
import pandas as pd
from sklearn.ensemble import IsolationForest
from sklearn.model_selection import StratifiedKFold, train_test_split

import sapwood
from benchmarks import peers
from benchmarks.common import NUMERIC_SETS, donut, f1, labelled, print_table, verdict

AI4I_NON_FEATURES = ("UDI", "Product ID", "TWF", "HDF", "PWF", "OSF", "RNF")
FRAUD_CODES = ["CUSTOMER_ID", "TERMINAL_ID"]
FRAUD_FEATURES = [*FRAUD_CODES, "TX_AMOUNT"]


def isolated(rows):
    oddness = -IsolationForest(random_state=0).fit(rows).score_samples(rows)
    return oddness > np.quantile(oddness, 0.95)


def splits(names=NUMERIC_SETS, seeds=6):
    for name in names:
        rows, published = labelled(f"numeric/{name}")
        for labels in (published, isolated(rows)):
            for seed in range(seeds):
                yield train_test_split(
                    rows, labels, test_size=0.3, stratify=labels, random_state=seed
                )


def held_out(learner, train, test, train_labels, test_labels):
    predict, conditions = learner(train, train_labels)
    return f1(test_labels, predict(test)), conditions


def ten_sets(quick):
    learners = {"Sapwood": peers.summary, "scikit-learn tree": peers.tree}
    if not quick:
        learners |= {
            "RIPPER": peers.ripper,
            "skope-rules": peers.skope,
            "gradient boosting": peers.boosting,
        }
    runs = list(splits())
    means = {
        name: np.mean([held_out(learner, *run) for run in runs], axis=0)
        for name, learner in learners.items()
    }
    print_table(
        ["method", "held-out F1", "conditions"],
        [(name, f"{a:.3f}", "" if np.isnan(b) else f"{b:.1f}") for name, (a, b) in means.items()],
    )
    (ours, our_size), (theirs, their_size) = means["Sapwood"], means["scikit-learn tree"]
    met = ours >= 0.84 and our_size <= 16
    yield (
        "Ten sets: F1; conditions",
        f"{ours:.3f}; {our_size:.1f}",
        f"{theirs:.3f}; {their_size:.1f}",
        "≥ 0.84; ≤ 16",
        verdict(met),
    )
    yield (
        "F1 over the tree's",
        f"{ours - theirs:+.4f}",
        "",
        "≥ +0.02",
        verdict(ours >= theirs + 0.02),
    )
    yield (
        "conditions over the tree's",
        f"{our_size / their_size:.2f}",
        "",
        "≤ 0.65",
        verdict(our_size <= 0.65 * their_size),
    )


def precise():
    figures = []
    for train, test, train_labels, truth in splits(seeds=1):
        matched = sapwood.summarize(train, train_labels, min_precision=0.9).predict(test)
        figures += [(truth[matched].mean(), matched[truth].mean())] if matched.any() else []
    yield (
        "Ten sets, `min_precision=0.9`: precision; recall; labellings of 20 with rules",
        "{:.1%}; {:.1%}; {}".format(*np.mean(figures, axis=0), len(figures)),
        "",
        "",
        "",
    )


def letter():
    rows, labels = labelled("numeric/letter")
    ours, theirs = (
        held_out(learner, rows, rows, labels, labels)[0] for learner in (peers.summary, peers.tree)
    )
    yield "Letter, all rows: F1", f"{ours:.3f}", f"{theirs:.3f}", "≥ 0.82", verdict(ours >= 0.82)


def ring():
    rows, labels = donut()
    rules = sapwood.summarize(rows, labels)
    ours, theirs = (
        f1(labels, rules.predict(rows)),
        held_out(peers.tree, rows, rows, labels, labels)[0],
    )
    boxes = sum(rule.matches(rows[1000:1100]).any() for rule in rules)
    yield (
        "Donut: F1; boxes inside",
        f"{ours:.3f}; {boxes}",
        f"{theirs:.3f}",
        "≥ 0.95; 1",
        verdict(ours >= 0.95 and boxes == 1),
    )


def fraud():
    rows, labels = labelled(
        "mixed/fraud_transactions_week", ["TRANSACTION_ID", "TX_FRAUD_SCENARIO"]
    )
    early = (rows.TX_TIME_DAYS.min() + 5 > rows.TX_TIME_DAYS).to_numpy()
    known, new = peers.target_encoded(rows[early], rows[~early], labels[early], FRAUD_CODES)
    theirs = held_out(
        peers.tree, known[FRAUD_FEATURES], new[FRAUD_FEATURES], labels[early], labels[~early]
    )[0]
    nameless = rows.set_axis([f"c{i}" for i in range(rows.shape[1])], axis=1)
    for case, frame in (("Fraud week", rows), ("Fraud week, columns renamed c0, c1, …", nameless)):
        ours = held_out(peers.summary, frame[early], frame[~early], labels[early], labels[~early])[
            0
        ]
        yield f"{case}: F1", f"{ours:.3f}", f"{theirs:.3f}", "≥ 0.78", verdict(ours >= 0.78)


def machines():
    rows, labels = labelled("mixed/ai4i2020", AI4I_NON_FEATURES)
    causes = [{"Torque [Nm]", "Tool wear [min]"}, {"Torque [Nm]", "Rotational speed [rpm]"}]
    ours, theirs, named, coded = [], [], 0, pd.get_dummies(rows)
    for train, test in StratifiedKFold(5, shuffle=True, random_state=0).split(rows, labels):
        rules = sapwood.summarize(rows.iloc[train], labels[train])
        products = [
            set(c.columns) for rule in rules for c in rule.conditions if c.term == "product"
        ]
        named += all(cause in products for cause in causes)
        ours.append(f1(labels[test], rules.predict(rows.iloc[test])))
        theirs.append(
            held_out(peers.tree, coded.iloc[train], coded.iloc[test], labels[train], labels[test])[
                0
            ]
        )
    met = np.mean(ours) >= 0.85 and named == 5
    yield (
        "AI4I: F1; folds naming both products",
        f"{np.mean(ours):.3f}; {named}",
        f"{np.mean(theirs):.3f}",
        "≥ 0.85; 5",
        verdict(met),
    )


def random_labels():
    rows, _ = labelled("numeric/cardio")
    drawn = [np.random.default_rng(seed).random(len(rows)) < 0.05 for seed in range(10)]
    ours, theirs = (
        sum(learner(rows, labels)[1] == 0 for labels in drawn)
        for learner in (peers.summary, peers.tree)
    )
    yield "Random labels: seeds of 10 with no rules", ours, theirs, "≥ 9", verdict(ours >= 9)


def rare_causes():
    def rules(seed, risk):
        random = np.random.default_rng(seed)
        rows = random.random((60_000, 5))
        return sapwood.summarize(
            rows, random.random(60_000) < np.where(rows[:, 2] > 0.9, risk, 0.01)
        )

    def is_the_cause(found):
        tests = [(c.columns, c.op, round(c.value, 1)) for rule in found for c in rule.conditions]
        return tests == [(("x2",), ">", 0.9)]

    seeds = range(300, 305)
    found = sum(is_the_cause(rules(seed, risk)) for seed in seeds for risk in (0.04, 0.08))
    yield (
        "A risk of 4% or 8% against 1%: runs of 10 with that one condition",
        found,
        "",
        "≥ 9",
        verdict(found >= 9),
    )
    doubled = sum(is_the_cause(rules(seed, 0.02)) for seed in seeds)
    yield "The same at 2%: runs of 5", doubled, "", "", ""
    silent = sum(not rules(seed, 0.01) for seed in seeds)
    yield "The same with no cause: runs of 5 with no rules", silent, "", "5", verdict(silent == 5)


def flights():
    rows, labels = labelled("mixed/flights", ["date"])
    ours, theirs = [], []
    for seed in range(5):
        known, new, known_labels, truth = train_test_split(
            rows, labels, test_size=0.4, stratify=labels, random_state=seed
        )
        coded = peers.target_encoded(known, new, known_labels, ["carrier", "origin", "dest"])
        for figures, matched in (
            (ours, sapwood.summarize(known, known_labels, min_precision=0.4).predict(new)),
            (theirs, peers.best_leaves(coded[0], known_labels, 0.4)(coded[1])),
        ):
            figures.append((truth[matched].mean(), matched[truth].mean()))
    both = (np.array(ours), np.array(theirs))
    yield (
        "Flights, `min_precision=0.4`, mean of five splits: precision; recall",
        *("{:.1%}; {:.1%}".format(*each.mean(axis=0)) for each in both),
        "≥ 37%; ≥ 13%",
        verdict(all(both[0].mean(axis=0) >= (0.37, 0.13))),
    )
    ranges = (f"{each[:, 0].min():.0%} to {each[:, 0].max():.0%}" for each in both)
    yield "its precision from split to split", *ranges, "", ""


if __name__ == "__main__":
    results = [
        *ten_sets("--quick" in sys.argv),
        *precise(),
        *letter(),
        *ring(),
        *fraud(),
        *machines(),
        *random_labels(),
        *rare_causes(),
        *flights(),
    ]
    print_table(["case", "Sapwood", "tree", "target", ""], results)
