"""Whether the rules could be shipped unedited. Name some of `text`, `incidents` and `stability`."""

import sys
import warnings
from itertools import combinations

import numpy as np
import pandas as pd

import sapwood
from benchmarks import peers
from benchmarks.common import data_path, labelled, print_table, verdict
from benchmarks.logs import fit_and_test

SHAPES = ("length", "digit_share", "vowel_share")
ARCHIVES = r"\.(?:gz|tar|zip|rar)$"  # the probes' labels call a request for one a probe
STABLE_SETS, SEEDS = ("cardio", "ionosphere", "satimage-2", "pageblocks"), range(5)
SIRUS_ROWS = 2_000  # beyond these it takes minutes for each seed
DAY = 288  # steps of five minutes


def text():
    for name in ("http_params", "zeek_http_probes"):
        rules, score = fit_and_test(name)
        conditions = [c for rule in rules for c in rule.conditions]
        flaws = sum(c.op == "not contains" or c.term in SHAPES for c in conditions)
        met = score >= 0.99 and not flaws
        case = f"{name}: F1; negated words and shapes"
        yield case, f"{score:.3f}; {flaws}", "", "≥ 0.99; 0", verdict(met)

    lines = pd.read_csv(data_path("lines/access_errors_raw")).line
    requests = lines.str.extract(r'"\w+ (?P<uri>\S+) HTTP[^"]*" [123].*"(?P<user_agent>[^"]*)"$')
    requests = requests.dropna().drop_duplicates("uri")
    known = [rule for rule in rules if set(rule.columns) <= set(requests)]
    matched = sapwood.RuleSet(known).predict(requests)
    share = matched[~requests.uri.str.contains(ARCHIVES)].mean()
    case = "the probes' rules on another site's distinct successful requests: matched"
    yield case, f"{share:.2%}", "", "≤ 0.2%", verdict(share <= 0.002)
    yield "the same, with its requests for archives", f"{matched.mean():.2%}", "", "", ""


def lone_incidents():
    """Each incident that has a healthy day before it, with that day, and its published columns."""
    servers = pd.read_csv(data_path("incidents/asd_servers"))
    truth = pd.read_csv(data_path("incidents/asd_servers.truth"))
    for server, first, last, columns in truth.itertuples(index=False):
        rows = servers[(servers.server == server) & servers.step.between(first - DAY, last)]
        if rows.label.sum() == last - first + 1 == len(rows) - DAY:
            time = pd.Timestamp("2024-01-01") + pd.to_timedelta(5 * rows.step, unit="min")
            yield rows.drop(columns=["server", "step", "part"]).assign(time=time), columns.split()


def incidents():
    named = [
        ({name for rule in sapwood.summarize(rows, "label") for name in rule.columns}, causes)
        for rows, causes in lone_incidents()
    ]
    only_time = sum(columns == {"time"} for columns, _ in named)
    case = f"one incident with the day before it, of {len(named)}: only the time is named"
    yield case, only_time, "", "0", verdict(not only_time)
    right = sum(not columns.isdisjoint(causes) for columns, causes in named)
    yield "the same: a published cause is named", right, "", "", ""


def sides_named(rows, labels, seed):
    rules = sapwood.summarize(rows, labels, seed=seed)
    return {(name, c.op[0]) for rule in rules for c in rule.conditions for name in c.columns}


def dice(sets):
    return np.mean([2 * len(a & b) / max(len(a) + len(b), 1) for a, b in combinations(sets, 2)])


def stability():
    ours = []
    for name in STABLE_SETS:
        table = labelled(f"numeric/{name}")
        ours.append(dice([sides_named(*table, seed) for seed in SEEDS]))
        is_small = len(table[1]) <= SIRUS_ROWS
        theirs = is_small and f"{dice([peers.sirus_sides(*table, seed) for seed in SEEDS]):.2f}"
        case = f"{name}: Dice index between five seeds"
        yield case, f"{ours[-1]:.2f}", theirs or "not run", "", ""
    yield "their mean", f"{np.mean(ours):.2f}", "", "≥ 0.80", verdict(np.mean(ours) >= 0.8)


if __name__ == "__main__":
    warnings.simplefilter("ignore", sapwood.DataWarning)  # the other site is known to differ
    cases = {case.__name__: case for case in (text, incidents, stability)}
    results = [row for name in sys.argv[1:] or cases for row in cases[name]()]
    print_table(["case", "Sapwood", "SIRUS", "target", ""], results)
