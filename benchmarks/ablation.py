"""What each mechanism of the summary gains, and what it costs. Name some to run only those."""

import sys
import time
import warnings
from math import inf
from unittest import mock

import numpy as np
from sklearn import datasets
from sklearn.model_selection import train_test_split

import sapwood
from benchmarks import peers
from benchmarks.common import labelled, print_table
from benchmarks.summary import held_out, isolated, splits
from sapwood.search.tuning import TUNING

SEEDS = 6
# The tuned numbers that turn each mechanism off.
WITHOUT = {
    "nothing": {},
    "synthetic rows": {"synthetic_anomalies": (1, 0)},
    "two-column terms": {"pair_luck": inf},
    "refits": {"refits": 0},
    "saplings, but for one": {"saplings": 1},
    "growing at a low cost first": {"ease": 1.0},
    "finalists, but for one": {"finalists": 1},
    "the shorter length of relevant columns": {"relevant_length": 1.0},
    "the price of a twin": {"twin_price": 0.0},
    "lists of pure items": {"impurity": inf},
    "the slack of thresholds": {"slack": 0.0},
}


def other_sets():
    """The defaults were chosen on the ten sets, and checked on these."""
    cancer, benign = datasets.load_breast_cancer(return_X_y=True)
    kept = (benign == 1) | (np.arange(len(benign)) % 4 == 0)
    digits, digit = datasets.load_digits(return_X_y=True)
    diabetes, progress = datasets.load_diabetes(return_X_y=True)
    wine, grower = datasets.load_wine(return_X_y=True)
    numeric = [
        (cancer[kept], benign[kept] == 0),
        (digits, digit == 8),
        (diabetes, progress > np.quantile(progress, 0.85)),
        (wine, grower == 2),
    ]
    yield from numeric
    yield from ((rows, isolated(rows)) for rows, _ in numeric[:3])
    yield labelled("subspaces/hics_010")
    yield labelled("mixed/hypothyroid", ["diagnosis"])
    yield labelled("mixed/nslkdd_rare", ["attack", "attack_category"])
    yield tuple(part[:15_000] for part in labelled("mixed/flights", ["date"]))


def other_splits(seeds):
    for rows, labels in other_sets():
        for seed in range(seeds):
            yield train_test_split(rows, labels, test_size=0.3, stratify=labels, random_state=seed)


def measure(work):
    start = time.process_time()
    score, conditions = np.mean(work(), axis=0)
    return f"{score:.3f}", f"{conditions:.1f}", f"{time.process_time() - start:.0f}"


def ablate(name, groups):
    with (
        mock.patch("sapwood.judge.folds._choose_split", return_value=None),
        mock.patch.dict(vars(TUNING), WITHOUT[name]),
    ):
        return name, *(figure for work in groups.values() for figure in measure(work))


if __name__ == "__main__":
    warnings.simplefilter("ignore", sapwood.DataWarning)
    ten, others = list(splits(seeds=SEEDS)), list(other_splits(SEEDS))
    held_out(peers.summary, *ten[0])  # loads the kernels
    groups = {
        "ten sets": lambda: [held_out(peers.summary, *run) for run in ten],
        "others": lambda: [held_out(peers.summary, *run) for run in others],
    }
    headings = [heading for name in groups for heading in (f"{name}: F1", "conditions", "CPU s")]
    print_table(["without", *headings], (ablate(name, groups) for name in sys.argv[1:] or WITHOUT))
