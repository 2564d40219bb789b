"""What context costs: on a million raw lines beside a script, and where it wins nothing."""

import resource
import warnings

import numpy as np
import polars as pl
from lightgbm import LGBMClassifier

import sapwood
from benchmarks.common import f1, print_table, seconds, verdict

LINE = r'^(?<client>\S+) \S+ \S+ \[(?<time>\S+) [^\]]*\] "\S+ \S+ \S+" (?<status>\d+) (?<size>\d+)'
START, DAY = 1_700_000_000, 86_400


def access_lines(seed, rows=1_000_000, clients=20_000, bursts=100):
    """A day of requests. In a burst, an ordinary client makes 100 ordinary requests in 20 s."""
    random, odd = np.random.default_rng(seed), bursts * 100
    in_bursts = random.integers(DAY - 20, size=bursts).repeat(100) + random.integers(20, size=odd)
    client = np.r_[
        random.integers(clients, size=rows - odd), random.choice(clients, bursts).repeat(100)
    ]
    frame = pl.DataFrame(
        {
            "time": START + np.r_[random.integers(DAY, size=rows - odd), in_bursts],
            "client": client,
            "page": random.integers(500, size=rows),
            "status": random.choice([200, 304, 404], rows, p=[0.9, 0.07, 0.03]),
            "size": random.integers(200, 50_000, rows),
            "label": np.arange(rows) >= rows - odd,
        }
    ).sort("time", maintain_order=True)
    line = pl.format(
        '10.0.{}.{} - - [{} +0000] "GET /pages/{}.html HTTP/1.1" {} {} "-" "Mozilla/5.0"',
        pl.col("client") // 250,
        pl.col("client") % 250 + 1,
        pl.from_epoch("time").dt.strftime("%d/%b/%Y:%H:%M:%S"),
        *("page", "status", "size"),
    )
    return frame.select(line=line, label="label")


def script_columns(lines):
    fields = lines["line"].str.extract_groups(LINE).struct.unnest()
    fields = fields.with_columns(pl.col("time").str.to_datetime("%d/%b/%Y:%H:%M:%S"), one=1)
    counts = (
        pl.col("one").rolling_sum_by("time", span).over("client").alias(span)
        for span in ("10s", "1m", "10m")
    )
    return fields.select(pl.col("status", "size").cast(pl.Int64), *counts).to_numpy()


def script(lines):
    tree = LGBMClassifier(n_estimators=1, learning_rate=1.0, num_leaves=8, verbose=-1)
    return tree.fit(script_columns(lines), lines["label"].to_numpy())


def payments(rows):
    """Customers, terminals and times have nothing to do with the labels, which are noisy."""
    random = np.random.default_rng(0)
    amount, online = random.lognormal(3, 1, rows).round(2), random.random(rows) < 0.3
    columns = {
        "time": pl.from_epoch(pl.Series(np.sort(START + random.integers(60 * DAY, size=rows)))),
        "customer": "c" + pl.Series(random.integers(rows // 100, size=rows)).cast(pl.String),
        "terminal": "t" + pl.Series(random.integers(rows // 200, size=rows)).cast(pl.String),
        "country": random.choice(["CZ", "DE", "FR", "PL", "US"], rows),
        "label": random.random(rows) < np.where(online & (amount > 100), 0.8, 0.003),
    }
    return pl.DataFrame({"amount": amount, "online": online, **columns})


def on_raw_lines():
    lines = access_lines(0)
    rules = sapwood.summarize(lines, "label")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    tree, later = script(lines), access_lines(1)
    truth = later["label"].to_numpy()
    score = f1(truth, np.asarray(rules.predict(later)) == 1)
    taken, peer = seconds(lambda: sapwood.summarize(lines, "label")), seconds(lambda: script(lines))
    yield "script", f"{peer:.1f}", f"{f1(truth, tree.predict(script_columns(later))):.3f}", "", ""
    met = verdict(taken <= 2 * peer and score >= 0.95 and peak <= 2)
    yield "Sapwood", f"{taken:.1f}", f"{score:.3f}", f"{peak:.1f}", met


def where_it_wins_nothing():
    for rows in (20_000, 100_000, 1_000_000):
        table = payments(rows)
        alone, default = (
            seconds(lambda on=on, table=table: sapwood.summarize(table, "label", context=on), 5)
            for on in (False, True)
        )
        ratio = default / alone
        yield f"{rows:,}", f"{alone:.2f}", f"{default:.2f}", f"{ratio:.2f}×", verdict(ratio <= 1.3)


def main():
    warnings.simplefilter("ignore")
    headings = ["1,000,000 lines", "seconds", "F1 on new lines", "peak GB", "≤ 2×, ≥ 0.95, ≤ 2 GB"]
    print_table(headings, on_raw_lines())
    print_table(["rows", "context=False", "default", "ratio", "≤ 1.3×"], where_it_wins_nothing())


if __name__ == "__main__":
    main()
