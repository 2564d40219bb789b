"""Writes alerts.csv: made-up alerts of a noisy detector, with an analyst's verdict on each.

A scanner, a backup job and a contact form cause most of the false ones.
"""

import csv
import random
from datetime import datetime, timedelta
from pathlib import Path

START = datetime(2025, 3, 3)
NAMES = ["ann", "bo", "cem", "dana", "eli", "fay", "gus", "hana", "ivo", "jo", "kai", "lea"]
HARMLESS = ["{}.{}@mail.example", "{} o'{}", "{} street {n}, flat {n}", "{}-{} ltd."]
ATTACKS = ["{}' or {n}={n}--", "<script>{}({n})</script>", "../../{}/{}", "{};cat /etc/{}"]


def alert(draw):
    def text(forms):
        return draw.choice(forms).format(*draw.sample(NAMES, 2), n=draw.randrange(1, 99))

    inside = f"10.{draw.randrange(1, 9)}.{draw.randrange(8)}.{draw.randrange(2, 250)}"
    outside = f"{draw.choice(['198.51.100', '203.0.113'])}.{draw.randrange(1, 255)}"
    verdict = draw.choice(["true", "false"])
    choices = {
        ("port scan", "10.0.9.9", draw.randrange(40, 400), "", "false"): 35,
        ("large upload", "10.0.8.1", draw.randrange(500_000, 900_000), "", "false"): 20,
        ("odd input", outside, draw.randrange(300, 900), text(HARMLESS), "false"): 25,
        ("odd input", outside, draw.randrange(300, 900), text(ATTACKS), "true"): 8,
        ("port scan", inside, draw.randrange(40, 400), "", verdict): 6,
        ("large upload", inside, draw.randrange(100_000, 5_000_000), "", verdict): 6,
    }
    return draw.choices(list(choices), choices.values())[0]


def main():
    draw = random.Random(0)
    times = sorted(START + timedelta(seconds=draw.randrange(14 * 86_400)) for _ in range(1500))
    with Path(__file__).with_name("alerts.csv").open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["time", "signature", "source", "bytes", "input", "verdict"])
        writer.writerows([time, *alert(draw)] for time in times)


if __name__ == "__main__":
    main()
