"""Writes processes.csv: a month of synthetic process events, with four kinds of attack.

Nothing in it was observed. `alert` plays a detector's verdict, and `kind` is the truth behind it.
The public addresses are from the ranges that are reserved for documentation.
"""

from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl

START = datetime(2025, 3, 3)
SYSTEM, OFFICE = "C:\\Windows\\System32\\", "C:\\Program Files\\Office\\"
EXPLORER, SERVICES, SHELL = "C:\\Windows\\explorer.exe", SYSTEM + "services.exe", SYSTEM + "cmd.exe"
USUAL = [  # parent, command line, share
    (SERVICES, SYSTEM + "svchost.exe -k netsvcs -p -s Task{n}", 20),
    (SERVICES, SYSTEM + "taskhostw.exe {{{token}}}", 10),
    (EXPLORER, OFFICE + "winword.exe /n D:\\reports\\{n}.docx", 12),
    (EXPLORER, OFFICE + "excel.exe /dde D:\\budgets\\{n}.xlsx", 8),
    (EXPLORER, "C:\\Program Files\\Browser\\browser.exe --type=renderer --id={n}", 20),
    (EXPLORER, SYSTEM + "rundll32.exe shell32.dll,Control_RunDLL {n}", 5),
    (SHELL, SYSTEM + "ping.exe -n 1 10.2.0.{small}", 5),
    (SHELL, SYSTEM + "powershell.exe -File D:\\scripts\\job{n}.ps1", 8),
    (SERVICES, SYSTEM + "powershell.exe -EncodedCommand {token}", 4),
    (OFFICE + "winword.exe", SYSTEM + "splwow64.exe {n}", 3),
    (SERVICES, SYSTEM + "rdpclip.exe /session:{n}", 5),
]
ATTACKS = {
    "macro": (OFFICE + "winword.exe", SYSTEM + "powershell.exe -EncodedCommand {token}", 30),
    "memory dump": (SHELL, SYSTEM + "rundll32.exe comsvcs.dll,#24 {n} D:\\{token} full", 22),
    "remote desktop": (SERVICES, SYSTEM + "rdpclip.exe /session:{n}", 26),
    "backups deleted": (SHELL, SYSTEM + "vssadmin.exe delete shadows /for=D: /id={token}", 12),
}


def event(random, kind, parent, command):
    numbers = {"n": random.integers(100, 9999), "small": random.integers(1, 255)}
    moment = timedelta(seconds=int(random.integers(30 * 86_400)))
    source = f"10.{random.integers(1, 4)}.{random.integers(8)}.{random.integers(1, 255)}"
    if kind == "backups deleted":
        moment = timedelta(days=19, hours=14, seconds=int(random.integers(2_400)))
    if kind == "remote desktop":
        network = random.choice(["192.0.2", "198.51.100", "203.0.113"])
        source = f"{network}.{random.integers(1, 255)}"
    return {
        "time": START + moment,
        "host": f"ws-{random.integers(1, 41):02}",
        "source": source,
        "parent": parent,
        "command": command.format(token=random.bytes(6).hex(), **numbers),
        "kind": kind,
    }


def make_processes(seed=0):
    random = np.random.default_rng(seed)
    rows = [
        event(random, kind, parent, command)
        for kind, (parent, command, count) in ATTACKS.items()
        for _ in range(count)
    ]
    shares = np.array([share for *_, share in USUAL]) / 100
    usual = random.choice(len(USUAL), 2000 - len(rows), p=shares)
    rows += [event(random, "normal", *USUAL[at][:2]) for at in usual]
    events = pl.DataFrame(rows).sort("time", maintain_order=True)
    return events.with_columns(alert=(pl.col("kind") != "normal").cast(pl.Int8))


if __name__ == "__main__":
    make_processes().write_csv(
        Path(__file__).with_name("processes.csv"), datetime_format="%Y-%m-%d %H:%M:%S"
    )
