"""The built-in detector, beside a plain isolation forest and a list of the busiest entities.

Name `cases`, `cells`, `alone` or `context` to run only those. `cells` needs `--with outliertree`,
which takes a C++ compiler.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score

from benchmarks.common import NUMERIC_SETS, data_path, labelled, print_table, verdict
from sapwood.base.options import resolve
from sapwood.detect.probing import UNCHANGED, Probes
from sapwood.prepare.request import Request
from sapwood.prepare.study import prepare

ADDRESS = r"(\d+\.\d+\.\d+\.\d+)"
NOT_FEATURES = ["part", "kind", "network", "campaign", "attack_type", "TX_FRAUD_SCENARIO"]


def study_of(frame, **options):
    return prepare(frame, Request(resolve(options, None)))


def built_in_scores(frame, **options):
    """Asks the detector of a study about each of its rows, unchanged."""
    study = study_of(frame, top=0.01, **options)
    table, _, rows = study.population.normal_rows()
    as_they_are = np.full((len(rows), len(study.detector.columns)), UNCHANGED)
    return study.detector.oddness(Probes(table, rows, table, rows, rows, as_they_are))


def plain_scores(frame):
    frame = frame.select_dtypes(exclude="datetime").dropna(axis=1, how="all")
    coded = pd.get_dummies(frame).astype(float)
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
    people, _ = labelled("mixed/adult_errors", ["part", "logloss"])
    wife = ((people.relationship == "Wife") & (people.sex == "Male")).idxmax()
    ranks = [int(np.sum(s >= s[wife])) for s in (built_in_scores(people), plain_scores(people))]
    yield "rank of the male wife in Adult, of 16,281", *ranks, "top 1%", verdict(ranks[0] <= 163)


def shops(seed):
    """2,000 sales in 50 shops and 10 towns. The first 20 put their shop in the wrong town."""
    random = np.random.default_rng(seed)
    shop = random.integers(50, size=2000)
    town = (shop + (np.arange(2000) < 20) * random.integers(1, 10, 2000)) % 10
    names = {"shop": [f"shop {n}" for n in shop], "town": [f"town {n}" for n in town]}
    return pd.DataFrame(random.standard_normal((2000, 3)), columns=list("abc")).assign(**names)


def uneven_shops(seed):
    """The same with 40 shops that are spread unevenly over 14 towns, and skewed amounts."""
    random = np.random.default_rng(seed)
    shop, home = random.integers(40, size=2000), random.integers(14, size=40)
    town = (home[shop] + (np.arange(2000) < 20) * random.integers(1, 14, 2000)) % 14
    names = {"shop": [f"shop {n}" for n in shop], "town": [f"town {n}" for n in town]}
    paid = random.choice(["card", "cash", "app"], 2000, p=[0.6, 0.3, 0.1])
    return pd.DataFrame({**names, "paid": paid, "amount": random.lognormal(3, 0.8, 2000)})


def spikes_in_time(seed):
    """2,000 hourly readings of three sensors. The first 20 have one of them 6 deviations out."""
    random = np.random.default_rng(seed)
    readings = random.standard_normal((2000, 3))
    readings[np.arange(20), random.integers(3, size=20)] = random.choice([-6, 6], 20)
    times = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.permutation(2000), "h")
    return pd.DataFrame(readings, columns=list("abc")).assign(time=times)


def wrong_protocols(seed):
    """NSL-KDD's normal flows. The first 40 have another row's protocol, and not their own."""
    flows, attacks = labelled("mixed/nslkdd_rare", ["attack", "attack_category"])
    flows = flows[~attacks].sample(4000, random_state=seed).reset_index(drop=True)
    flows.loc[:39, "protocol_type"] = np.where(flows.protocol_type[:40] == "tcp", "udp", "tcp")
    return flows


def planted():
    cases = (
        ("20 shops in the wrong town: in the top 30", shops, 20, 0.8),
        ("the same, with no numbers", lambda seed: shops(seed)[["shop", "town"]], 20, 0.8),
        ("the same, with 40 shops in 14 towns and a skewed amount", uneven_shops, 20, 0.8),
        ("20 spikes beside a time column: in the top 30", spikes_in_time, 20, 0.8),
        ("40 flows with the wrong protocol: in the top 60", wrong_protocols, 40, None),
    )
    for name, table, odd, least in cases:
        found = [
            [
                np.sum(np.argsort(score(frame), kind="stable")[-odd * 3 // 2 :] < odd) / odd
                for score in (built_in_scores, plain_scores)
            ]
            for frame in map(table, range(3))
        ]
        ours, theirs = np.mean(found, axis=0)
        target = (f"≥ {least:.0%}", verdict(ours >= least)) if least else ("", "")
        yield name, f"{ours:.0%}", f"{theirs:.0%}", *target


def logs():
    for name in ("bgl", "sysmon_processes", "dga_domains"):
        frame, labels = labelled(f"logs/{name}")
        frame = frame.drop(columns=["part", "campaign"], errors="ignore")
        yield f"{name}: ROC-AUC", *(f"{auc:.3f}" for auc in aucs(frame, labels)), "", ""


def alone():
    headings = ["case", "built-in", "plain forest", "target", ""]
    print_table(headings, [*results(), *planted(), *logs()])


def top_precision(name, **options):
    frame, labels = labelled(name)
    study = study_of(frame.drop(columns=NOT_FEATURES, errors="ignore"), top=0.01, **options)
    terms = [str(feature) for feature in study.features if feature.window]
    return labels[study.population.anomalous_rows().positions].mean(), terms


def context():
    """The precision of the top 1%, on labelled tables whose rows are contiguous in time."""
    rows = []
    for name in ("nab_taxi", "planted_logins", "handbook", "sparkov", "gecco", "batadal"):
        ours, terms = top_precision(f"context/{name}")
        plain = top_precision(f"context/{name}", context=False)[0]
        target = ("≥ 80%", verdict(ours >= 0.8)) if name == "nab_taxi" else ("", "")
        rows.append((name, f"{ours:.0%}", f"{plain:.0%}", "; ".join(terms), *target))
    print_table(["table", "built-in", "context=False", "terms", "target", ""], rows)


def flags_of(frame, **options):
    flags = np.zeros(len(frame), dtype=bool)
    flags[study_of(frame, **options).population.anomalous_rows().positions] = True
    return flags


def hostile_logs():
    """Each log with its rows' entities, which rows are hostile, and the targets."""
    lines = pd.DataFrame({"line": Path("examples/auth.log").read_text().splitlines()})
    addresses = lines.line.str.extract(ADDRESS)[0]
    # The generator's strays try one or two passwords, and its attackers at least 15 in a row.
    failed = lines.line.str.contains("Failed") & ~addresses.str.startswith("10.", na=True)
    times = pd.to_datetime("2024 " + lines.line.str[:15], format="%Y %b %d %X")
    attempt = (
        (times[failed].groupby(addresses).diff().dt.total_seconds().fillna(99) > 9)
        .groupby(addresses)
        .cumsum()
    )
    hostile = (attempt.groupby([addresses, attempt]).transform("size") >= 15).reindex(lines.index)
    yield "examples/auth.log", lines, addresses, hostile.eq(True).to_numpy(), 20, 0.85

    lines, hostile = labelled("lines/auth_bruteforce_raw", ["part"])
    yield "auth_bruteforce_raw", lines, lines.line.str.extract(ADDRESS)[0], hostile, 42, 0.8

    logins, hostile = labelled("context/planted_logins", ["part"])
    kinds = logins.pop("kind")
    # Guesses at one account come from many addresses. Takeovers are counted by themselves.
    entities = logins.src_ip.where(kinds != "brute", logins.user).where(kinds != "takeover")
    yield "planted_logins, its bursts", logins, entities, hostile, 55, 0.7

    for name, caught, share in (("zeek_portscan", 13, 0.15), ("zeek_beacon", 1, 1 / 45)):
        flows, hostile = labelled(f"context/{name}", ["part"])
        yield name, flows, flows["id.orig_h"], hostile, caught, share


def entity_figures(entities, hostile, flags):
    """The hostile entities caught, all that are flagged, and the least share of one's rows."""
    shares = pd.Series(flags[hostile]).groupby(entities[hostile].to_numpy()).mean()
    return int((shares > 0).sum()), entities[flags].nunique(), shares[shares > 0].min()


def cases():
    """An entity is caught if one of its hostile rows is flagged."""
    rows = []
    for name, frame, entities, hostile, fewest, least_share in hostile_logs():
        flags = flags_of(frame)
        forest = plain_scores(frame.apply(lambda column: pd.factorize(column)[0]))
        peers = (
            entities.isin(entities.value_counts().index[:20]).to_numpy(),
            forest > np.quantile(forest, 0.99),
        )
        caught, flagged, whole = entity_figures(entities, hostile, flags)
        others = ("{} of {}".format(*entity_figures(entities, hostile, f)[:2]) for f in peers)
        is_met = caught >= fewest and caught >= least_share * flagged and whole >= 0.9
        figures = entities[hostile].nunique(), f"{caught} of {flagged}", f"{whole:.0%}", *others
        rows.append((name, *figures, f"≥ {fewest}; {least_share:.0%}", verdict(is_met)))
    headings = ["log", "hostile", "caught, of those flagged", "least of one's rows"]
    print_table([*headings, "the 20 busiest", "a forest's top 1%", "target", ""], rows)

    logins, hostile = labelled("context/planted_logins", ["part"])
    takeovers = logins.pop("kind") == "takeover"
    quiet = logins[~hostile].reset_index(drop=True)
    print(f"Takeovers flagged: {flags_of(logins)[takeovers].sum()} of {takeovers.sum()}.")
    addresses = quiet.src_ip[flags_of(quiet)].nunique()
    print(f"Addresses flagged with no attacks: {addresses}; at most 5: {verdict(addresses <= 5)}\n")


def dirty_tables():
    """Each table with its bad rows, how many rows to flag, and how many of those must be bad."""
    gems = pd.read_csv(data_path("cells/diamonds"))
    misfit = (gems.depth - 200 * gems.z / (gems.x + gems.y)).abs() > 10
    yield "diamonds", gems, (misfit | (gems[["x", "y", "z"]] == 0).any(axis=1)).to_numpy(), 61, 33
    dirty, clean = (
        pd.read_csv(data_path(f"cells/hospital_{name}"), dtype=str).drop(columns="index")
        for name in ("dirty", "clean")
    )
    yield "hospital", dirty, (dirty.to_numpy() != clean.to_numpy()).any(axis=1), 407, 340


def oddest_by_outlier_tree(frame, top):
    """The rows that OutlierTree flags with its defaults, from the oddest. They may be fewer."""
    from outliertree import OutlierTree

    frame = frame.astype(dict.fromkeys(frame.select_dtypes(exclude="number"), "category"))
    found = OutlierTree().fit(frame, outliers_print=None, return_outliers=True)
    return found.outlier_score.dropna().sort_values(kind="stable").index[:top].to_numpy()


def cells():
    rows = []
    for name, frame, is_bad, top, fewest in dirty_tables():
        ours = is_bad[flags_of(frame, top=top)].sum()
        theirs = is_bad[np.argsort(-plain_scores(frame))[:top]].sum()
        case = f"{name}: of {is_bad.sum()} bad rows, in the top {top}"
        by_tree = is_bad[oddest_by_outlier_tree(frame, top)].sum()
        rows.append((case, ours, theirs, by_tree, f"≥ {fewest}", verdict(ours >= fewest)))
    tables = [labelled(f"numeric/{name}") for name in NUMERIC_SETS]
    tables.append(labelled("mixed/hypothyroid", ["diagnosis"]))
    tables.append(labelled("mixed/nslkdd_rare", ["attack", "attack_category"]))
    precisions = []
    for frame, labels in tables:
        flags = flags_of(frame)
        by_forest = np.argsort(-plain_scores(frame))[: flags.sum()]
        precisions.append((labels[flags].mean(), labels[by_forest].mean()))
    ours, theirs = np.mean(precisions, axis=0)
    case = "precision of the top 1% on twelve tables"
    rows.append((case, f"{ours:.2f}", f"{theirs:.2f}", "", "≥ 0.45", verdict(ours >= 0.45)))
    print_table(["table", "built-in", "plain forest", "OutlierTree", "target", ""], rows)


CASES = {case.__name__: case for case in (cases, cells, alone, context)}

if __name__ == "__main__":
    for name in sys.argv[1:] or CASES:
        CASES[name]()
