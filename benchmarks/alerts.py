"""Rules judged by the alerts that they would raise. An alert is one entity on one day.

It is caught if a labelled row of it is flagged, missed if it has labelled rows and none is, and
false if only other rows are. Sapwood is not told the entity.
"""

import gzip
import json
import sys
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import parse_qsl, urlsplit

import numpy as np
import polars as pl

import sapwood
from benchmarks.common import data_path, f1, print_table, verdict

NO_FEATURES = ("part", "tool", "qtype", "capture", "attack_type")
LINE = pl.col("line").str
# Each log's entity, its day, and the F1 to reach.
LOGS = {
    "web_scans": (LINE.extract(r"^(\S+)"), LINE.extract(r"\[([^:]+)"), 0.68),
    "cowrie_success": (pl.col("src_ip"), pl.col("timestamp").str.head(10), 0.90),
    "remote_exec": (pl.col("Hostname"), pl.col("UtcTime").str.head(10), 0.85),
    "dcsync": (pl.col("SubjectUserName"), pl.col("@timestamp").str.head(10), 0.5),
}


def write_parts(name, folder):
    """Write the fit and test parts as files. Return their paths, and the test part as text."""
    source = next(data_path("alerts/web_scans").parent.parent.glob(f"{name}.*"))
    is_json = ".jsonl" in source.name
    paths = [Path(folder, f"{part}.{'jsonl' if is_json else 'csv'}") for part in ("fit", "test")]
    if not is_json:
        table = pl.read_csv(source, infer_schema=False)
        for path in paths:
            table.filter(part=path.stem).drop(NO_FEATURES, strict=False).write_csv(path)
        return *paths, table.filter(part="test")
    with gzip.open(source, "rt", encoding="utf-8") as file:
        records = list(map(json.loads, file))
    parts = [record.pop("part") for record in records]
    for path in paths:
        kept = [record for record, part in zip(records, parts, strict=True) if part == path.stem]
        path.write_text("".join(json.dumps(record) + "\n" for record in kept), "utf-8")
    names = ("label", "src_ip", "timestamp", "SubjectUserName", "@timestamp")
    return *paths, pl.DataFrame({n: [str(record.get(n)) for record in kept] for n in names})


def fitted_and_matched(name):
    with TemporaryDirectory() as folder:
        fit, test, table = write_parts(name, folder)
        rules = sapwood.summarize(fit, "label")
        matched = np.asarray(rules.predict(test, history=fit)) == 1
    print(name, *rules, sep="\n    ", file=sys.stderr)
    return rules, table.with_columns(matched=matched, odd=pl.col("label") == "1")


def by_alerts(name):
    entity, day, target = LOGS[name]
    _, rows = fitted_and_matched(f"alerts/{name}")
    odd, matched = pl.col("odd"), pl.col("matched")
    alerts = rows.group_by(entity=entity, day=day).agg(
        odd.any(), matched.any(), caught=(odd & matched).any()
    )
    caught = alerts["caught"].sum()
    missed, false = alerts["odd"].sum() - caught, (alerts["matched"] & ~alerts["odd"]).sum()
    score = 2 * caught / (2 * caught + missed + false)
    counts = f"{caught}, {missed}, {false:,}"
    return name, counts, f"{score:.2f}", f"≥ {target}", verdict(score >= target)


def tunnels():
    _, rows = fitted_and_matched("alerts/dns_tunnels")
    score = f1(rows["odd"].to_numpy(), rows["matched"].to_numpy())
    return "dns_tunnels, by row", "", f"{score:.2f}", "≥ 0.8", verdict(score >= 0.8)


def other_sites():
    """The rule for attacks in parameters, on the values that two other sites' visitors sent."""
    rules, _ = fitted_and_matched("logs/http_params")
    for name in ("alerts/web_scans", "lines/access_errors_raw"):
        lines = pl.read_csv(data_path(name)).filter(label=0)["line"]
        urls = lines.str.extract(r'"[A-Z]+ (\S+\?\S+)').drop_nulls().unique()
        values = sorted({value for url in urls for _, value in parse_qsl(urlsplit(url).query)})
        share = np.mean(rules.predict({"payload": values}))
        case = f"http_params: matched, of {len(values):,} ordinary values in {name}"
        yield case, "", f"{share:.1%}", "≤ 5%", verdict(share <= 0.05)


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # the test parts are known to differ
    results = [*map(by_alerts, LOGS), tunnels(), *other_sites()]
    print_table(["log", "caught, missed, false", "F1", "target", ""], results)
