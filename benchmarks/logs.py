"""Rules for raw logs, with no option, beside a tree on the features that an analyst would make."""

import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.tree import DecisionTreeClassifier

import sapwood
from benchmarks.common import data_path, f1, print_table, verdict
from benchmarks.holdout import claimed_f1
from benchmarks.peers import conditions_in

TARGETS = {
    "bgl": 0.82,
    "ait_alerts": 0.98,
    "dga_domains": 0.40,
    "sysmon_processes": 0.93,
    "zeek_botnet": 0.99,
}
# What an analyst would keep from a model, as it will not recur.
INCIDENTAL = {"Timestamp", "Date", "Time", "time", "UtcTime", "ts", "uid", "ip", "id.orig_p"}


def parts(name):
    log = pd.read_csv(data_path(f"logs/{name}"), dtype=str, keep_default_na=False)
    log = log.drop(columns=["network", "campaign", "kind", "attack_type"], errors="ignore")
    return [log[log.part == part].drop(columns="part") for part in ("fit", "test")]


def features(fit, test):
    """Numbers as they are. For text, flags for its values and its words, and its shape."""
    both = pd.concat([fit, test])
    for name in fit.columns.difference([*INCIDENTAL, "label"]):
        texts, numbers = both[name], pd.to_numeric(both[name].replace("-", "-1"), errors="coerce")
        if numbers.notna().all():
            yield numbers.to_numpy()[:, None]
            continue
        for tokens in (lambda text: [text], CountVectorizer().build_analyzer()):
            flags = CountVectorizer(
                analyzer=lambda text, of=tokens: ["", *of(text)], binary=True, max_features=500
            )
            yield flags.fit(fit[name]).transform(texts).toarray()
        length = texts.str.len().clip(lower=1)
        yield np.c_[length, texts.str.count(r"\d") / length, texts.str.count("[aeiou]") / length]


def tree(fit, test):
    matrix = np.hstack(list(features(fit, test)), dtype=np.float32)
    model = DecisionTreeClassifier(max_leaf_nodes=16, random_state=0)
    return model.fit(matrix[: len(fit)], fit.label == "1").predict(matrix[len(fit) :])


def fit_and_test(name):
    """The rules for the first part as a file, and their F1 on the second."""
    warnings.simplefilter("ignore", sapwood.DataWarning)  # the new file is known to differ
    fit, test = parts(name)
    with TemporaryDirectory() as folder:
        paths = [Path(folder, f"{part}.csv") for part in ("fit", "test")]
        for part, path in zip((fit, test), paths, strict=True):
            part.to_csv(path, index=False)
        rules = sapwood.summarize(paths[0], "label")
        return rules, f1((test.label == "1").to_numpy(), rules.predict(paths[1]))


def measure(name):
    (rules, ours), (fit, test) = fit_and_test(name), parts(name)
    theirs = f1((test.label == "1").to_numpy(), tree(fit, test))
    claim = f"{claimed_f1(rules):.2f}, by {rules.held_out.by}"
    target = TARGETS[name]
    figures = (f"{ours:.3f}", claim, conditions_in(rules), f"{theirs:.3f}", f"≥ {target}")
    return name, *figures, verdict(ours >= target)


if __name__ == "__main__":
    print_table(["log", "F1", "claimed", "conditions", "tree", "target", ""], map(measure, TARGETS))
