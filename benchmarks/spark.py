"""What a search for a context rule costs on local Spark, by Spark's own event log."""

import json
import os
import sys
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from pyspark.sql import SparkSession

import sapwood
from benchmarks.common import events, print_table

SIZES = (500_000, 2_000_000)


def costs(log, rows):
    """A query is at most one pass over the rows."""
    totals = Counter()
    for line in log.read_text().splitlines():
        event = json.loads(line)
        totals["queries"] += event["Event"].endswith("SQLExecutionStart")
        if metrics := event.get("Task Metrics"):
            totals["shuffled"] += metrics["Shuffle Write Metrics"]["Shuffle Bytes Written"]
            totals["to driver"] += metrics["Result Size"]
    megabytes = (f"{totals[key] / 1e6:,.0f} MB" for key in ("shuffled", "to driver"))
    return totals["queries"], *megabytes, f"{totals['shuffled'] / rows:.0f}"


def measured(rows, scratch):
    events(rows, keys=rows // 50).write_parquet(path := scratch / "rows.parquet")
    (logs := scratch / "logs").mkdir()
    config = {
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": "4",
        "spark.eventLog.enabled": "true",
        "spark.eventLog.compress": "false",
        "spark.eventLog.rolling.enabled": "false",
        "spark.eventLog.dir": str(logs),
    }
    spark = SparkSession.builder.master("local[2]").config(map=config).getOrCreate()
    start = time.perf_counter()
    rules = sapwood.summarize(spark.read.parquet(str(path)), "label")
    took = time.perf_counter() - start
    spark.stop()
    log = next(file for file in logs.iterdir() if not file.name.startswith("."))
    return f"{rows:,}", "; ".join(map(str, rules)), f"{took:.0f} s", *costs(log, rows)


def results():
    for rows in SIZES:
        with TemporaryDirectory() as folder:
            yield measured(rows, Path(folder))


if __name__ == "__main__":
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    headings = ["rows", "rules", "time", "queries", "shuffled", "to the driver", "bytes a row"]
    print_table(headings, results())
