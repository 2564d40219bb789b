"""The search on logs, on the same logs with names that say nothing, and on further numeric sets."""

import sys
import warnings

import numpy as np
from sklearn.model_selection import train_test_split
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import scale

from benchmarks import peers
from benchmarks.common import labelled, print_table, verdict
from benchmarks.holdout import fitted_and_tested
from benchmarks.summary import held_out, isolated

RENAMED = ("handbook", "sparkov", "can_replay", "planted_logins", "zeek_portscan")
LOGS = [
    *(f"context/{name}" for name in (
        *RENAMED, "zeek_beacon", "ait_contiguous", "gecco", "batadal", "nab_taxi",
    )),
    "lines/auth_bruteforce_raw", "lines/access_errors_raw",
    *(f"logs/{name}" for name in (
        "bgl", "ait_alerts", "zeek_botnet", "zeek_inbound", "zeek_http_probes", "sysmon_processes",
        "cloudtrail_stratus", "dga_domains",
    )),
]  # fmt: skip
NUMERIC = (
    "breastw", "campaign", "cover", "fault", "landsat", "letter", "musk", "pima", "skin", "vowels",
    "wilt",
)  # fmt: skip


def logs():
    scores = {name: fitted_and_tested(name)[1] for name in LOGS}
    print_table(["log", "F1"], [(name, f"{score:.3f}") for name, score in scores.items()])
    mean = np.mean(list(scores.values()))
    rows = [(f"mean F1 on {len(LOGS)} logs", f"{mean:.3f}", "≥ 0.785", verdict(mean >= 0.785))]
    for name in RENAMED:
        lost = scores[f"context/{name}"] - fitted_and_tested(f"context/{name}", nameless=True)[1]
        rows.append(
            (f"{name}: F1 lost with no names", f"{lost:.3f}", "≤ 0.04", verdict(lost <= 0.04))
        )
    print_table(["case", "Sapwood", "target", ""], rows)


def far_from_neighbours(rows):
    distances = NearestNeighbors(n_neighbors=10).fit(scale(rows)).kneighbors()[0][:, -1]
    return distances > np.quantile(distances, 0.95)


def numeric_splits():
    for name in NUMERIC:
        rows, published = labelled(f"numeric_more/{name}")
        for labels in (published, isolated(rows), far_from_neighbours(rows)):
            for seed in range(2):
                yield train_test_split(
                    rows, labels, test_size=0.4, stratify=labels, random_state=seed
                )


def numeric():
    runs, rows = list(numeric_splits()), []
    learners = {"Sapwood": peers.summary, "tree": peers.tree, "gradient boosting": peers.boosting}
    for name, learner in learners.items():
        score, size = np.mean([held_out(learner, *run) for run in runs], axis=0)
        target = ("≥ 0.67; ≤ 14", verdict(score >= 0.67 and size <= 14))
        shown = (f"{score:.3f}", "" if np.isnan(size) else f"{size:.1f}")
        rows.append((name, *shown, *(target if name == "Sapwood" else ("", ""))))
    print_table(["method", "held-out F1", "conditions", "target", ""], rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # the test parts are known to differ
    parts = {"logs": logs, "numeric": numeric}
    for part in sys.argv[1:] or parts:
        parts[part]()
