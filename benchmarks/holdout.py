"""Held-out figures beside what new data then shows."""

import sys
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

import sapwood
from benchmarks.common import data_path, f1, labelled, print_table, verdict

SEEDS = 5
SLACK = 0.05  # in F1
TABLES = [
    *(f"logs/{name}" for name in (
        "ait_alerts", "ait_alerts_other", "bgl", "cloudtrail_stratus", "dga_domains", "http_params",
        "phishing_urls", "sysmon_processes", "zeek_botnet", "zeek_http_probes", "zeek_inbound",
    )),
    *(f"context/{name}" for name in (
        "ait_contiguous", "batadal", "can_replay", "gecco", "handbook", "nab_taxi",
        "planted_logins", "sparkov", "zeek_beacon", "zeek_portscan",
    )),
    "lines/access_errors_raw", "lines/auth_bruteforce_raw",
    "mixed/adult_errors", "mixed/car_claims",
]  # fmt: skip
NO_FEATURES = (
    "part", "network", "campaign", "kind", "attack_type", "event_label", "TX_FRAUD_SCENARIO",
    "logloss",
)  # fmt: skip


def as_frame(values):
    return pl.DataFrame(values, schema=list("abcdef"))


def repeated(seed):
    """800 rows of noise with random labels, each five times."""
    random = np.random.default_rng(seed)
    values, labels = random.normal(size=(800, 6)), random.random(800) < 0.05
    return as_frame(np.tile(values, (5, 1))), np.tile(labels, 5), {}


def jittered(seed):
    """The same, as 10 to 20 jittered duplicates, shuffled."""
    random = np.random.default_rng(seed)
    values, labels = random.normal(size=(800, 6)), random.random(800) < 0.05
    rows = random.permutation(np.repeat(np.arange(800), random.integers(10, 21, 800)))
    return as_frame(values[rows] + random.normal(0, 0.05, (len(rows), 6))), labels[rows], {}


def resent(seed):
    """The same, each five times with a latency and a size that differ."""
    frame, labels, _ = repeated(seed)
    latency, size = np.random.default_rng([seed, 1]).lognormal(size=(2, len(labels)))
    return frame.with_columns(latency=latency, size=size), labels, {}


def categories(seed):
    """600 rows of six categories with random labels, each ten times with a fresh number."""
    random = np.random.default_rng(seed)
    values, labels = random.choice(list("uvwxyz"), (600, 6)), random.random(600) < 0.08
    rows = random.permutation(np.arange(600).repeat(10))
    return as_frame(values[rows]).with_columns(size=random.lognormal(size=6000)), labels[rows], {}


def replayed(seed):
    """4,000 rows of noise; 25 of them are labelled, and come as ten jittered duplicates."""
    random = np.random.default_rng(seed)
    rows = random.permutation(np.r_[:4000, np.arange(25).repeat(9)])
    values = random.normal(size=(4000, 6))[rows] + random.normal(0, 0.05, (len(rows), 6))
    return as_frame(values), rows < 25, {}


def random_walks(seed):
    """Six random walks with a time column; a tenth of each 1,000 rows is labelled."""
    random = np.random.default_rng(seed)
    since = np.arange(10_000) % 1000 - random.integers(900, size=10).repeat(1000)
    times = np.datetime64("2025-01-01", "ms") + np.arange(10_000) * np.timedelta64(1, "m")
    frame = as_frame(random.normal(size=(10_000, 6)).cumsum(axis=0)).with_columns(time=times)
    return frame, (since >= 0) & (since < 100), {}


def hosts(seed):
    """150 hosts with their own usual values, 8 of them labelled; `group="host"`."""
    random = np.random.default_rng(seed)
    host = random.integers(150, size=9000)
    frame = as_frame(random.normal(size=(150, 6))[host] + random.normal(0, 0.2, (9000, 6)))
    return (
        frame.with_columns(host=pl.Series([f"h{at}" for at in host])),
        host < 8,
        {"group": "host"},
    )


def untold_hosts(seed):
    """The same, with no `group=`."""
    return *hosts(seed)[:2], {}


def repeated_cause(seed):
    """A real cause, each row five times."""
    frame, *_ = repeated(seed)
    return frame, (frame["a"] > 1.6).to_numpy(), {}


def independent(seed):
    """5,000 independent rows with a noisy cause."""
    values = np.random.default_rng(seed).normal(size=(5000, 7))
    return as_frame(values[:, :6]), values[:, 0] + values[:, 1] + values[:, 6] > 2.8, {}


def harmonic_mean(precision, recall):
    return 2 * precision * recall / (precision + recall or 1)


def claimed_f1(rules):
    return harmonic_mean(rules.held_out.precision, rules.held_out.recall)


def f1_range(rules):
    """From both lows to both highs. With no held-out figures, nothing is promised."""
    if rules.held_out is None:
        return 0.0, 1.0
    return tuple(map(harmonic_mean, rules.held_out.precision_range, rules.held_out.recall_range))


def figures(rules, true):
    return len(rules), claimed_f1(rules), *f1_range(rules), true


def synthetic(case, has_cause):
    runs = []
    for seed in range(SEEDS):
        (frame, labels, options), (new, truth, _) = case(seed), case(seed + SEEDS)
        if "host" in new.columns:
            new = new.with_columns(host="new " + pl.col("host"))
        rules = sapwood.summarize(frame, labels, **options)
        runs.append(figures(rules, f1(truth, rules.predict(new))))
    count, claimed, low, _, true = np.array(runs).T
    if has_cause:
        target, met = "within 0.08", abs(claimed.mean() - true.mean()) <= 0.08 and count.all()
    elif case in (categories, untold_hosts):
        target, met = "no rules, or a low end ≤ 0.3", np.all((count == 0) | (low <= 0.3))
    else:
        target, met = "no rules, or ≤ 0.3", np.all((count == 0) | (claimed <= 0.3))
    return row(case.__doc__.rstrip("."), rules, runs, target, met)


def pumps():
    frame, labels = labelled("mixed/skab")
    names, runs = sorted(frame.run.unique()), []
    for fold in range(3):
        held = frame.run.isin(names[fold::3]).to_numpy()
        rules = sapwood.summarize(frame[~held], labels[~held], group="run")
        predicted = rules.predict(frame[held], history=frame[~held])
        runs.append(figures(rules, f1(labels[held], predicted)))
    _, claimed, *_, true = np.mean(runs, axis=0)
    met = abs(claimed - true) <= 0.08 and true >= 0.7
    case = 'SKAB, three folds by run; `group="run"`'
    return row(case, rules, runs, "within 0.08; true ≥ 0.70", met)


def row(case, rules, runs, target, met):
    count, claimed, low, high, true = np.mean(runs, axis=0)
    shown = (f"{count:.1f}", f"{claimed:.2f}", f"{low:.2f} to {high:.2f}", f"{true:.2f}")
    return case, rules.held_out.by, *shown, target, verdict(met)


def made_up_cases():
    noise = (repeated, jittered, resent, categories, replayed, random_walks, hosts, untold_hosts)
    results = [
        *(synthetic(case, False) for case in noise),
        *(synthetic(case, True) for case in (repeated_cause, independent)),
        pumps(),
    ]
    print_table(["case", "held out", "rules", "claimed", "range", "true", "target", ""], results)


def fitted_and_tested(name, *, nameless=False):
    """The rules of a table's fit part, and their F1 on its test part, with the first as history."""
    table = pl.read_csv(data_path(name), infer_schema=False)
    with TemporaryDirectory() as folder:
        fit, test = (Path(folder, f"{part}.csv") for part in ("fit", "test"))
        for path in (fit, test):
            part = table.filter(part=path.stem).drop(NO_FEATURES, strict=False)
            names = {n: f"c{at:02}" for at, n in enumerate(part.columns) if n != "label"}
            part.rename(names if nameless else {}).write_csv(path)
        rules = sapwood.summarize(fit, "label")
        truth = (table.filter(part="test")["label"] == "1").to_numpy()
        return rules, f1(truth, rules.predict(test, history=fit))


def real_tables():
    rows, measured = [], []
    for name in TABLES:
        rules, true = fitted_and_tested(name)
        low, high = f1_range(rules)
        place = "below" if true < low - SLACK else "above" if true > high + SLACK else "within"
        claim = (rules.held_out.by, f"{claimed_f1(rules):.2f}") if rules.held_out else ("", "")
        rows.append((name, *claim, f"{low:.2f} to {high:.2f}", f"{true:.2f}", place))
        measured.append((place, high - low))
    print_table(["table", "held out", "claimed", "range", "true", ""], rows)
    places, widths = zip(*measured, strict=True)
    within, below, width = places.count("within"), places.count("below"), np.median(widths)
    totals = [
        ("within the range, give or take 0.05", within, "≥ 20", verdict(within >= 20)),
        ("more than 0.05 below it", below, "≤ 3", verdict(below <= 3)),
        ("the median width", f"{width:.2f}", "≤ 0.25", verdict(width <= 0.25)),
    ]
    print_table([f"the true F1 of {len(TABLES)} tables", "measured", "target", ""], totals)


def healthy_windows():
    """Each server's first 303 rows that hold no incident."""
    servers = pl.read_csv(data_path("incidents/asd_servers"))
    for server in servers.partition_by("server", maintain_order=True):
        end = (server["label"].rolling_sum(303) == 0).arg_max() + 1
        yield server[end - 303 : end].select(r"^m\d+$")


def healthy_servers():
    labels, rows = np.arange(303) >= 288, []
    times = np.datetime64("2025-01-01", "ms") + np.arange(303) * np.timedelta64(5, "m")
    for case, clock in (("with no time column", {}), ("with one", {"time": times})):
        found = [sapwood.summarize(w.with_columns(**clock), labels) for w in healthy_windows()]
        bare = sum(any(not rule.cautions for rule in rules) for rules in found)
        rows.append((case, sum(map(bool, found)), bare, "≤ 2", verdict(bare <= 2)))
    headings = [
        "12 healthy servers, the last 15 of 303 rows labelled",
        "any rule",
        "one with no caution",
    ]
    print_table([*headings, "target", ""], rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore", sapwood.DataWarning)  # the new files are known to differ
    parts = {"tables": real_tables, "cases": made_up_cases, "servers": healthy_servers}
    for part in sys.argv[1:] or parts:
        parts[part]()
