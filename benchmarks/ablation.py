"""What each mechanism of the summary gains, and what it costs. Name some to run only those."""

import sys
import time
from contextlib import nullcontext
from unittest import mock

import numpy as np
from sklearn import datasets
from sklearn.model_selection import train_test_split

from benchmarks import peers
from benchmarks.common import labelled, print_table
from benchmarks.summary import held_out, isolated, splits

SEEDS = 6
SEARCH = "sapwood.summary"
WITHOUT = {
    "nothing": None,
    "copies": ("copies.MOST", 0),
    "two-column terms": ("fitting.promising_pairs", lambda *_: []),
    "further starts": ("cover.FIRST_COSTS", (1.5,)),
    "refits": ("cover.REFITS", 0),
    "saplings, but for one": ("cover.SAPLINGS", 1),
    "growing at a low cost first": ("finder.EASE", 1.0),
    "finalists, but for one": ("finder.FINALISTS", 1),
    "the shorter length of relevant columns": ("evidence.RELEVANT", 1.0),
    "evidence": ("evidence.length", lambda *_: 0.0),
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


def measure(runs):
    start = time.process_time()
    score, conditions = np.mean([held_out(peers.summary, *run) for run in runs], axis=0)
    return f"{score:.3f}", f"{conditions:.1f}", f"{time.process_time() - start:.0f}"


def ablate(name, groups):
    target, value = WITHOUT[name] or (None, None)
    with (
        mock.patch(f"{SEARCH}.summarize.folds_to_test", return_value=[]),  # they repeat the search
        mock.patch(f"{SEARCH}.{target}", value) if target else nullcontext(),
    ):
        return name, *(figure for runs in groups for figure in measure(runs))


if __name__ == "__main__":
    groups = [list(splits(seeds=SEEDS)), list(other_splits(SEEDS))]
    measure(groups[0][:1])
    headings = [
        "without",
        "ten sets: F1",
        "conditions",
        "CPU s",
        "others: F1",
        "conditions",
        "CPU s",
    ]
    print_table(headings, (ablate(name, groups) for name in sys.argv[1:] or WITHOUT))
