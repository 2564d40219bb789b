"""Writes auth.log and auth-next.log: made-up syslog of a server on which passwords are guessed.

People mistype a password now and then, and strays try one or two. A few addresses try dozens in
minutes. No single line tells them apart.
"""

import random
from datetime import datetime, timedelta
from pathlib import Path

STAFF = {f"{name}": f"10.20.{at % 3}.{11 + 7 * at}" for at, name in enumerate(
    ["alice", "bob", "carol", "dave", "erin", "frank", "grace", "heidi", "deploy", "backup"]
)}  # fmt: skip
GUESSED = ["root", "admin", "test", "oracle", "ubuntu", "postgres", "git", *STAFF]
OUTSIDE = [
    f"{net}.{host}" for net in ("192.0.2", "198.51.100", "203.0.113") for host in range(1, 255)
]
COMMANDS = ["/usr/bin/apt update", "/usr/bin/systemctl restart nginx", "/usr/bin/journalctl -e"]
BURSTS = 7  # a day


def attempt(draw, outcome, user, address):
    pid, port = draw.randrange(1000, 32000), draw.randrange(32768, 61000)
    return f"sshd[{pid}]: {outcome} password for {user} from {address} port {port} ssh2"


def login(draw, start):
    user, address = draw.choice(list(STAFF.items()))
    while draw.random() < 0.15:
        yield start, attempt(draw, "Failed", user, address)
        start += timedelta(seconds=draw.randrange(4, 15))
    yield start, attempt(draw, "Accepted", user, address)
    if draw.random() < 0.3:
        command = f"PWD=/home/{user} ; USER=root ; COMMAND={draw.choice(COMMANDS)}"
        yield start + timedelta(seconds=draw.randrange(20, 600)), f"sudo: {user} : {command}"


def guesses(draw, start, count):
    address = draw.choice(OUTSIDE)
    for _ in range(count):
        yield start, attempt(draw, "Failed", draw.choice(GUESSED), address)
        start += timedelta(seconds=draw.randrange(2, 9))


def day_of_lines(draw, midnight):
    def some_time(first_hour=0, last_hour=23.5):
        return midnight + timedelta(hours=draw.uniform(first_hour, last_hour))

    lines = [line for _ in range(260) for line in login(draw, some_time(6, 20))]
    for hour in range(24):
        job = f"CRON[{draw.randrange(1000, 32000)}]: (root) CMD (run-parts /etc/cron.hourly)"
        lines.append((midnight + timedelta(hours=hour, minutes=17), job))
    for _ in range(130):
        lines += guesses(draw, some_time(), draw.choice([1, 1, 2]))
    for _ in range(BURSTS):
        lines += guesses(draw, some_time(), draw.randrange(15, 35))
    return [f"{time:%b %e %T} web-1 {text}\n" for time, text in sorted(lines)]


def main():
    draw, first = random.Random(0), datetime(2024, 12, 29)
    days = [day_of_lines(draw, first + timedelta(days=at)) for at in range(4)]
    Path(__file__).with_name("auth.log").write_text("".join(map("".join, days[:3])))
    Path(__file__).with_name("auth-next.log").write_text("".join(days[3]))


if __name__ == "__main__":
    main()
