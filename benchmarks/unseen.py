"""Ten public tables and logs that no default was chosen on. Name some to run only those.

Each method is fitted once, on 60% of the rows: the earliest where there is a time, and otherwise
random ones. Sapwood gets no option. The peers get their users' encoding, and are tuned for F1.
"""

import os
import sys
import time
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import GridSearchCV, TunedThresholdClassifierCV
from sklearn.tree import DecisionTreeClassifier

import sapwood
from benchmarks import peers
from benchmarks.common import f1, print_table


class Source(NamedTuple):
    file: str  # as published
    label: str
    anomaly: object
    leaks: tuple[str, ...] = ()  # columns that give the label away
    clock: str | None = None
    codes: tuple[str, ...] = ()  # whole numbers that the peers also get as categories
    text: str | None = None
    has_header: bool = True


SOURCES = {
    "firewall": Source("log2.csv", "Action", "deny", codes=("Destination Port",)),
    "access log": Source(
        "Access-Log-Anomaly-Detection-Dataset.csv",
        "target",
        "malicious",
        ("anomaly_score", "anomaly_bin"),
        "timestamp",
    ),
    "ad clicks": Source(
        "train_sample.csv",
        "is_attributed",
        1,
        ("attributed_time",),
        "click_time",
        ("ip", "app", "device", "os", "channel"),
    ),
    "room sensors": Source("datatest2.txt", "Occupancy", 1, clock="date"),
    "text messages": Source("sms.tsv", "c0", "spam", text="c1", has_header=False),
    "Ethereum accounts": Source("Eth_Pub_19122022.csv", "FLAG", 1, ("Unnamed: 0", "Index")),
    "insurance claims": Source("insurance_claims.csv", "fraud_reported", "YES"),
    "credit": Source("german.csv", "c20", 2, has_header=False),
    "shoppers": Source("online_shoppers_intention.csv", "Revenue", 1),
    "oil spills": Source("oil-spill.csv", "c49", 1, has_header=False),
}


def split(source):
    """Give the rows to fit and their labels, and then those to test."""
    path = Path(os.environ["SAPWOOD_DATA"], "unseen", source.file)
    layout = {"sep": "\t", "quoting": 3} if path.suffix == ".tsv" else {}
    rows = pd.read_csv(path, header=0 if source.has_header else None, **layout)
    rows = (rows if source.has_header else rows.add_prefix("c")).drop(columns=list(source.leaks))
    if source.clock:
        rows[source.clock] = pd.to_datetime(rows[source.clock])
        rows = rows.sort_values(source.clock, kind="stable")
    else:
        rows = rows.sample(frac=1, random_state=0)
    rows = rows.reset_index(drop=True)
    labels, cut = (rows.pop(source.label) == source.anomaly).to_numpy(), len(rows) * 6 // 10
    return rows[:cut], labels[:cut], rows[cut:], labels[cut:]


def encoded(source, known, labels, new):
    """Categories by their share of anomalies, a time by its hour, and a text by its words."""
    if source.text:
        words = CountVectorizer(binary=True, max_features=1_000).fit(known[source.text])
        return [
            np.c_[words.transform(texts).toarray(), texts.str.len(), texts.str.count(r"\d")]
            for texts in (known[source.text], new[source.text])
        ]
    parts = known.copy(), new.copy()
    for part in parts:
        if source.clock:
            part[source.clock] = part[source.clock].dt.hour
        for code in source.codes:
            part[f"{code} as a code"] = part[code].astype(str)
    if categories := list(parts[0].select_dtypes(exclude="number")):
        parts = peers.target_encoded(*parts, labels, categories)
    return [part.fillna(-1).to_numpy(float) for part in parts]


def tuned_tree(rows, labels):
    grid = {"max_leaf_nodes": [2, 4, 8, 12, 16], "class_weight": [None, {0: 1, 1: 3}, "balanced"]}
    search = GridSearchCV(DecisionTreeClassifier(random_state=0), grid, scoring="f1")
    return search.fit(rows, labels).predict


def tuned_boosting(rows, labels):
    model = HistGradientBoostingClassifier(l2_regularization=1.0, random_state=0)
    return TunedThresholdClassifierCV(model, scoring="f1").fit(rows, labels).predict


def results(name):
    source = SOURCES[name]
    known, labels, new, truth = split(source)
    start = time.process_time()
    rules = sapwood.summarize(known, labels)
    took = time.process_time() - start
    print(name, *rules, sep="\n    ", file=sys.stderr)
    matched = rules.predict(new, history=known if source.clock else None)
    scores = [f1(truth, np.asarray(matched) == 1)]
    known, new = encoded(source, known, labels, new)
    learners = (tuned_tree, peers.optimal_tree, tuned_boosting)
    scores += [f1(truth, learner(known, labels.astype(int))(new) == 1) for learner in learners]
    sizes = f"{len(labels) + len(truth):,}; {labels.sum() + truth.sum():,}"
    return (name, sizes, peers.conditions_in(rules), f"{took:.1f}"), scores


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # the test parts are known to differ
    found = [results(name) for name in sys.argv[1:] or SOURCES]
    found.append((("mean", "", "", ""), np.mean([scores for _, scores in found], axis=0)))
    headings = ["table", "rows; anomalies", "conditions", "CPU s"]
    print_table(
        [*headings, "Sapwood", "tree", "optimal tree", "boosting"],
        [(*facts, *(f"{score:.3f}" for score in scores)) for facts, scores in found],
    )
