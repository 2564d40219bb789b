"""Held-out figures beside what new data then shows."""

import numpy as np
import polars as pl

import sapwood
from benchmarks.common import f1, labelled, print_table, verdict

SEEDS = 5


def as_frame(values):
    return pl.DataFrame(values, schema=list("abcdef"))


def repeated(seed):
    """800 rows of noise with random labels, each five times."""
    random = np.random.default_rng(seed)
    values, labels = random.normal(size=(800, 6)), random.random(800) < 0.05
    return as_frame(np.tile(values, (5, 1))), np.tile(labels, 5), {}


def jittered(seed):
    """The same, as 10 to 20 jittered copies, shuffled."""
    random = np.random.default_rng(seed)
    values, labels = random.normal(size=(800, 6)), random.random(800) < 0.05
    rows = random.permutation(np.repeat(np.arange(800), random.integers(10, 21, 800)))
    return as_frame(values[rows] + random.normal(0, 0.05, (len(rows), 6))), labels[rows], {}


def resent(seed):
    """The same, each five times with a latency and a size of its own."""
    frame, labels, _ = repeated(seed)
    latency, size = np.random.default_rng([seed, 1]).lognormal(size=(2, len(labels)))
    return frame.with_columns(latency=latency, size=size), labels, {}


def replayed(seed):
    """4,000 rows of noise; 25 of them are labelled, and come as ten jittered copies."""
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


def repeated_cause(seed):
    """A real cause, each row five times."""
    frame, *_ = repeated(seed)
    return frame, (frame["a"] > 1.6).to_numpy(), {}


def independent(seed):
    """5,000 independent rows with a noisy cause."""
    values = np.random.default_rng(seed).normal(size=(5000, 7))
    return as_frame(values[:, :6]), values[:, 0] + values[:, 1] + values[:, 6] > 2.8, {}


def claimed_f1(rules):
    precision, recall = rules.held_out.precision, rules.held_out.recall
    return 2 * precision * recall / (precision + recall or 1)


def synthetic(case, has_cause):
    runs = []
    for seed in range(SEEDS):
        (frame, labels, options), (new, truth, _) = case(seed), case(seed + SEEDS)
        rules = sapwood.summarize(frame, labels, **options)
        runs.append((len(rules), claimed_f1(rules), f1(truth, rules.predict(new))))
    count, claimed, true = np.array(runs).T
    met = abs(claimed.mean() - true.mean()) <= 0.08 and count.all()
    target = "within 0.08" if has_cause else "no rules, or ≤ 0.3"
    met = met if has_cause else np.all((count == 0) | (claimed <= 0.3))
    return row(case.__doc__.rstrip("."), rules, count, claimed, true, target, met)


def pumps():
    frame, labels = labelled("mixed/skab")
    names, runs = sorted(frame.run.unique()), []
    for fold in range(3):
        held = frame.run.isin(names[fold::3]).to_numpy()
        rules = sapwood.summarize(frame[~held], labels[~held], group="run")
        runs.append((len(rules), claimed_f1(rules), f1(labels[held], rules.predict(frame[held]))))
    count, claimed, true = np.array(runs).T
    met = abs(claimed.mean() - true.mean()) <= 0.08 and true.mean() >= 0.7
    case = 'SKAB, three folds by run; `group="run"`'
    return row(case, rules, count, claimed, true, "within 0.08; true ≥ 0.70", met)


def row(case, rules, count, claimed, true, target, met):
    figures = (f"{count.mean():.1f}", f"{claimed.mean():.2f}", f"{true.mean():.2f}")
    return case, rules.held_out.by, *figures, target, verdict(met)


if __name__ == "__main__":
    results = [
        *(
            synthetic(case, False)
            for case in (repeated, jittered, resent, replayed, random_walks, hosts)
        ),
        *(synthetic(case, True) for case in (repeated_cause, independent)),
        pumps(),
    ]
    print_table(["case", "held out", "rules", "claimed F1", "true F1", "target", ""], results)
