"""Writes flows.csv: a week of synthetic network flows, with four kinds of attack and some noise.

Nothing in it was observed. `alert` plays a detector's verdict, and `kind` is the truth behind it.
"""

from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl

START = datetime(2025, 3, 3)
SERVICES = {"https": 0.55, "dns": 0.2, "http": 0.12, "ssh": 0.07, "smtp": 0.06}
COUNTRIES = {"US": 0.45, "DE": 0.2, "CZ": 0.15, "JP": 0.1, "BR": 0.08, "NA": 0.02}


def ordinary(random, service=None):
    service = service or random.choice(list(SERVICES), p=list(SERVICES.values()))
    is_dns = service == "dns"
    hour = random.normal(13, 4) % 24
    return {
        "time": START + timedelta(days=int(random.integers(7)), seconds=int(hour * 3600)),
        "service": service,
        "country": random.choice(list(COUNTRIES), p=list(COUNTRIES.values())),
        "duration": None
        if random.random() < 0.03
        else round(random.lognormal(-3 if is_dns else 0.5, 1), 3),
        "bytes_out": int(random.lognormal(4.2, 0.3) if is_dns else random.lognormal(7.5, 1.6)),
        "bytes_in": int(random.lognormal(5, 0.5) if is_dns else random.lognormal(9, 1.5)),
        "ports_tried": int(random.geometric(0.6)),
        "failed_logins": int(random.poisson(0.4 if service == "ssh" else 0.01)),
        "internal": bool(random.random() < 0.3),
        "kind": "normal",
    }


def attacks(random):
    for _ in range(48):
        yield {
            "kind": "port scan",
            "ports_tried": int(random.integers(25, 400)),
            "bytes_in": int(random.integers(60)),
        }
    for _ in range(36):
        yield {
            "kind": "brute force",
            "service": "ssh",
            "failed_logins": int(random.integers(6, 40)),
        }
    for _ in range(30):
        yield {"kind": "dns tunnel", "service": "dns", "bytes_out": int(random.lognormal(7.5, 0.5))}
    for _ in range(20):
        night = START + timedelta(
            days=int(random.integers(7)), seconds=int(random.uniform(1, 4) * 3600)
        )
        yield {
            "kind": "exfiltration",
            "service": "https",
            "time": night,
            "bytes_out": int(random.lognormal(11.5, 0.5)),
        }
    for _ in range(6):
        yield {"kind": "false alarm"}


def make_flows(seed=0):
    random = np.random.default_rng(seed)
    rows = [ordinary(random, attack.get("service")) | attack for attack in attacks(random)]
    rows += [ordinary(random) for _ in range(4000 - len(rows))]
    flows = pl.DataFrame(rows).sort("time", maintain_order=True)
    return flows.select(
        pl.format("F{}", pl.int_range(pl.len()) + 10_000).alias("flow_id"),
        pl.all(),
        alert=(pl.col("kind") != "normal").cast(pl.Int8),
    )


if __name__ == "__main__":
    make_flows().write_csv(
        Path(__file__).with_name("flows.csv"), datetime_format="%Y-%m-%d %H:%M:%S"
    )
