"""Raw log lines: their fields beside the publisher's, the rules on them, and the time taken."""

import numpy as np
import polars as pl

import sapwood
from benchmarks.common import data_path, f1, print_table, seconds
from sapwood.base.table import Column, Table
from sapwood.derive.fields.extracting import with_fields
from sapwood.derive.fields.finding import find_fields

SYSTEMS = ("apache", "bgl", "hadoop", "hdfs", "linux", "openssh", "spark", "zookeeper")
NO_LEVEL = ("linux", "openssh")  # what Loghub calls the level of linux is its host
ACCESS = (
    r'^(\S+) \S+ (\S+) \[(?P<time>[^\]]+)\] "(\S+) (\S+) (\S+)" (\d+) (\S+) "([^"]*)" "([^"]*)"'
)


def fields_of(lines):
    table = Table({"line": lines}, {"line": Column("text")}, len(lines))
    return with_fields(table, find_fields(table), []).cells


def agreement(system):
    published = pl.read_csv(data_path(f"lines/loghub_{system}"), infer_schema=False)
    cells = fields_of(published["line"])
    hours = published["Time"].str.extract(r"(\d\d)[:.]?\d\d[:.]?\d\d(?:[.,]\d+| \d{4})?$").cast(int)
    shares = [cells["line.time"].dt.hour().eq_missing(hours).mean()]
    if system not in NO_LEVEL:
        shares.append(cells["line.level"].eq_missing(published["Level"]).mean())
    return [system, *(f"{share:.1%}" for share in shares), "no level"][:3]


def rules_on_errors():
    lines = pl.read_csv(data_path("lines/access_errors_raw"))
    fit, test = (lines.filter(part=part).drop("part") for part in ("fit", "test"))
    for name, options in {"with fields": {}, '`text="line"`': {"text": "line"}}.items():
        rules = sapwood.summarize(fit, "label", **options)
        score = f1(test["label"].to_numpy() == 1, rules.predict(test, history=fit))
        yield name, f"{score:.2f}", f"`{rules[0]}`" if len(rules) == 1 else f"{len(rules)} rules"


def access_lines(rows=1_000_000):
    random = np.random.default_rng(0)
    times = np.datetime64("2024-03-14", "ms") + 1000 * np.sort(random.integers(86_400, size=rows))
    client = pl.Series(random.integers(20_000, size=rows))
    template = (
        '10.1.{}.{} - - [{} +0000] "GET /items/{} HTTP/1.1" 200 {} "-" "Mozilla/5.0 (X11) v{}"'
    )
    numbers = (pl.Series(random.integers(most, size=rows)) for most in (5_000, 90_000, 40))
    stamps = pl.Series(times).dt.strftime("%d/%b/%Y:%T")
    return pl.select(pl.format(template, client // 250, client % 250, stamps, *numbers)).to_series()


def by_hand(lines):
    fields = lines.str.extract_groups(ACCESS).struct.unnest()
    return fields.with_columns(pl.col("time").str.to_datetime("%d/%b/%Y:%T %z"))


def main():
    print_table(["system", "hour", "level"], map(agreement, SYSTEMS))
    print_table(["access_errors_raw", "F1", "rules"], rules_on_errors())
    lines = access_lines()
    ours, script = seconds(lambda: fields_of(lines)), seconds(lambda: by_hand(lines))
    row = [f"{ours:.1f} s", f"{script:.1f} s", f"{ours / script:.1f}×"]
    print_table(["fields of 1,000,000 access lines", "one pattern in Polars", "ratio"], [row])


if __name__ == "__main__":
    main()
