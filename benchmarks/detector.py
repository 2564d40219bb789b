"""The built-in detector's ROC-AUC, beside a plain isolation forest on one-hot columns."""

import numpy as np
import pandas as pd
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score

from benchmarks.common import NUMERIC_SETS, labelled, print_table, verdict
from sapwood.base.options import resolve
from sapwood.data.roles import assign_roles
from sapwood.detect.builtin import BuiltInDetector
from sapwood.tasks.request import Request
from sapwood.tasks.study import read_table


def built_in_scores(frame):
    request = Request(resolve({}, None))
    table, *_ = read_table(frame, request, [])
    features = assign_roles(table, request.options, {}).features
    return BuiltInDetector(table, features, request.run).scores(table, request.run)


def plain_scores(frame):
    coded = pd.get_dummies(frame.dropna(axis=1, how="all")).astype(float)
    coded = coded.fillna(coded.median())
    return -IsolationForest(random_state=0).fit(coded).score_samples(coded)


def aucs(frame, labels):
    return [roc_auc_score(labels, score(frame)) for score in (built_in_scores, plain_scores)]


def results():
    patients, ill = labelled("mixed/hypothyroid", ["diagnosis"])
    flows = labelled("mixed/nslkdd_rare", ["attack", "attack_category"])
    for name, data, least in (("hypothyroid", (patients, ill), 0.75), ("NSL-KDD", flows, 0.9)):
        ours, theirs = aucs(*data)
        yield name, f"{ours:.3f}", f"{theirs:.3f}", f"≥ {least}", verdict(ours >= least)
    ours, theirs = np.mean([aucs(*labelled(f"numeric/{name}")) for name in NUMERIC_SETS], axis=0)
    yield (
        "the ten numeric sets",
        f"{ours:.3f}",
        f"{theirs:.3f}",
        "within 0.01",
        verdict(ours >= theirs - 0.01),
    )
    ranks = [
        int(np.sum(s >= s[patients.age.idxmax()]))
        for s in (built_in_scores(patients), plain_scores(patients))
    ]
    yield "rank of the patient aged 455, of 3,772", *ranks, "top 1%", verdict(ranks[0] <= 38)


if __name__ == "__main__":
    print_table(["case", "built-in", "plain forest", "target", ""], results())
