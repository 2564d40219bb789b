"""A generated table and rules on it, full of what engines disagree about."""

import contextlib
import itertools
import math
import random
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta

import polars as pl

from sapwood import Condition, InputError, Rule, RuleSet
from sapwood.base.table import Column
from sapwood.rules.addresses import PRIVATE_NETWORKS
from sapwood.rules.condition import on_window, window_of
from sapwood.rules.statistics import Statistic
from sapwood.rules.terms import TERMS, ContextTerm
from sapwood.rules.tests import TESTS
from sapwood.rules.tree import Field
from sapwood.rules.window import Season, Window

BIG = 2**53
ZONE = "America/St_Johns"
NAME = "a \"b' `c` \\ 100% {ü} 名"
WORDS = [
    *("tcp", "TCP", "", " a", "a ", "a b", "it's", 'say "hi"', "`x`", "back\\slash", "end\\"),
    *(
        "100%",
        "a_c",
        "a*",
        "a?",
        "abc",
        "\\*",
        "名前",
        "é",
        "${x}",
        "{y}",
        "NA",
        "-",
        "--;",
        "a\nb",
        "<a>",
        "a&&b/c",
    ),
]
LINES = [
    *(r"C:\Windows\CMD.EXE", "cmd.exe /c", "100% a_c", "1000 abc", "a*b?[c]", 'it\'s "x"', ""),
    *(
        "ÉCOLE",
        "école",
        "İSTANBUL",
        "\u0131i",
        "\N{KELVIN SIGN}ey",
        "KEY",
        "ΟΔΟΣ",
        "οδος",
        "STRAẞE",
    ),
    *(
        "ПРИВЕТ",
        "名前👍🏽",
        "${x}",
        "a\x1b[0m\x85\u202e",
        "two\nlines\n",
        "-",
        "end\n",
        "a@b#c",
        "a\x01b",
    ),
]
PARTS = [
    *("\\cmd.exe", "CMD", "\\", "%", "0% ", "a_c", "*", "?", "[c]", "'", '"', "É", "istanbul", "i"),
    *("key", "οδος", "Σ", "ß", "привет", "👍", "${x}", "\x1b[", "\x85", "\n", "lines", "-"),
]
ALPHABETS = [
    ["letters"],
    ["letters", "non-ASCII letters", "\n"],
    ["letters", "digits", ".", " /", "% ", "_", " ", ":\\", "\\"],
    ["letters", "*", "?[", "]", "'", ' "', '"', "${", "}", "-", "separator first"],
    ["letters", "digits", "*", "?", "[", "]", "${", "}", "@", "#", "~"],
]
ADDRESSES = [
    *("10.0.0.1", "10.255.255.255:443", " 11.0.0.0 ", "9.255.255.255", "172.31.0.9", "172.32.0.9"),
    *("0.0.0.0", "[192.168.1.7]:80", "::ffff:10.1.2.3", "::FFFF:a01:203", "[::ffff:8.8.8.8]:53"),
    *("::", "::1", "[::1]", "FE80::1%eth0", "[fe80::1%12]:80", "2001:db8::", "2001:db8:0:1::1:80"),
    *("2001:0db8:0:0:0:0:0:1", "::2:3:4:5:6:7:8", "1:2:3:4:5:6:7::", "64:ff9b::10.0.0.1"),
    # None of these is an address.
    *("-", "", "abcd", "10.0.0", "10.0.0.256", "010.0.0.1", "10.0.0.1.5", "10.0.0.1:", "10..0.1"),
    *("10.0.0.0/8", "a10.0.0.1", "10.0.0.1\n", "[10.0.0.1", "1::2::3", ":::", ":1::", "12345::"),
    *("1:2:3:4:5:6:7", "1::3:4:5:6:7:8:9", "1:2:3:4:5:6:7:8:9:a:b", "::1.2.3", "g::", '"\\.:'),
    *("host.example:80", "12:30:00", "99999999999.1.1.1"),
]
NETWORKS = [
    *("10.0.0.0/8", "172.16.0.0/12", "0.0.0.0/0", "::/0", "2001:db8::/64", "64:ff9b::a00:0/120"),
    ["10.255.255.254/31", "192.168.1.7/32"],
    PRIVATE_NETWORKS,
]
_MOMENTS = [
    datetime(1969, 12, 28, 23, 30),
    *(datetime(2024, 3, 9, 23, 59, 59) + timedelta(hours=h) for h in range(0, 200, 7)),
]
_SECONDS = [int(moment.replace(tzinfo=UTC).timestamp()) for moment in _MOMENTS]
# A microsecond to either side of a whole second, in an hour that daylight saving skips.
_INSTANTS = [
    datetime(2024, 3, 10, 2, 30) + timedelta(seconds=second, microseconds=off)
    for second in range(20)
    for off in (-1, 0, 1)
]
_TINY = [1e-9, 1.1e-9, 0.9e-9, -1e-9]

COLUMNS = {
    "real": (pl.Float64, [0.0, 0.1, 0.3, -2.5, 7.0, -200.0, 1e30, math.nan, math.inf, -math.inf]),
    "tiny": (pl.Float64, [*_TINY, 0.0, math.nan]),
    "single": (pl.Float32, [0.1, 0.3, 2.0, 16777216.0, -99.9, math.nan, math.inf]),
    "whole": (pl.Int32, [0, 1, 2, 3, 7, -7, -200, 2**31 - 1]),
    "big": (pl.Int64, [0, BIG - 1, BIG, BIG + 1, BIG + 2, -BIG - 1, 2**63 - 1]),
    NAME: (pl.String, WORDS),
    "select": (pl.Boolean, [True, False]),
    "moment": (pl.Datetime("us"), _MOMENTS),
    "zoned": (pl.Datetime("us", "UTC"), [moment.replace(tzinfo=UTC) for moment in _MOMENTS]),
    "day": (pl.Date, [date(2024, 3, day) for day in range(1, 9)]),
    "seconds": (pl.Int64, _SECONDS),
    "millis": (pl.Int64, [1000 * seconds + 999 for seconds in _SECONDS]),
    "micros": (pl.Int64, [10**6 * seconds + 999_999 for seconds in _SECONDS]),
    "nanos": (pl.Int64, [10**9 * seconds + 999_999_000 for seconds in _SECONDS]),
    "line": (pl.String, LINES),
    "ip": (pl.String, ADDRESSES),
    "value": (pl.List(pl.String), [[], ["tcp"], ["TCP", "a b"], ["it's", None], [None], ["tcp6"]]),
    "ports": (pl.List(pl.Int64), [[], [22], [80, 443], [None, 7], [220]]),
    "amount": (pl.Float64, [0.0, *(round(1.37**n - 9, 2) for n in range(40)), 1 / 3, -200.0]),
    "elapsed": (pl.Float64, [*(n / 10 for n in range(-5, 60)), 1e30, math.nan, math.inf]),
    "instant": (pl.Datetime("us"), _INSTANTS),
}


def table(rows=300):
    draw = random.Random(0)
    frame = pl.DataFrame(
        pl.Series(name, draw.sample([*values, None] * (rows // len(values) + 1), rows), dtype)
        for name, (dtype, values) in COLUMNS.items()
    )
    return frame.with_columns(pl.col("zoned").dt.convert_time_zone(ZONE), at=pl.int_range(rows))


def _tests(columns, limits, lists=(), **storage):
    for op, limit in itertools.product((">", ">=", "<", "<="), limits):
        yield Condition(columns, op, limit, **storage)
    for op, values in itertools.product(("in", "not in"), lists):
        yield Condition(columns, op, values, **storage)
    for op in ("is missing", "is present"):
        yield Condition(columns, op, **storage)


def log_conditions():
    steps = {"contains": 1, "not contains": 6, "starts with": 3, "ends with": 2}
    for op, step in (steps | {"not starts with": 7, "not ends with": 9}).items():
        yield from (Condition("line", op, parts) for parts in [*PARTS[::step], PARTS[:5]])
        yield Condition("line", op, ["-", "cmd"], missing=[["-"]])
    yield from (Condition("line", "consists of", allowed) for allowed in ALPHABETS)
    yield from (Condition("ip", "in network", networks) for networks in NETWORKS)
    yield from (Condition("ip", "not in network", networks) for networks in NETWORKS[::3])
    for op in ("contains", "not contains"):
        yield from (Condition("value", op, v, kind="list") for v in ("tcp", ["it's", "a b"]))
        yield from (Condition("ports", op, v) for v in (22, [7, 443], 2.5))
    yield from _tests("line", [0, 4, 5.5], [[0, 4]], term="length")
    yield from _tests("line", [0.375], term="digit_share")
    yield from _tests("line", [0.25], term="vowel_share", missing=[["-"]])


def conditions():
    yield from log_conditions()
    yield from _tests("real", [0.1, 0.2, 7, -200, 1e30], [[7], [0.1, 0.3]], kind="number")
    yield from _tests("real", [0], [[7]], kind="number", missing=[[-200]])
    yield from _tests("real", [])
    yield from _tests("tiny", _TINY, kind="number")
    yield from _tests("single", [0.1, 0.3, 2, 16777217], [[2], [0.1]], kind="number")
    yield from _tests("whole", [2, 2.5, -7, 2**40], [[1, 2], [2.5]], kind="number")
    yield from _tests("whole", [0], [[1]], kind="number", missing=[[-200, "n/a"]])
    yield from _tests("big", [BIG, BIG + 1, -BIG], [[BIG + 1], [0, BIG]], kind="number")
    yield from _tests(NAME, [], [*([word] for word in WORDS), WORDS[::2]], kind="text")
    yield from _tests(NAME, [], [["tcp"]], kind="text", missing=[["-", "NA"]])
    yield from _tests("select", [], [[True], [False]], kind="boolean")
    yield from _tests("moment", [_MOMENTS[5]], kind="time")
    yield from _tests("zoned", [_MOMENTS[5].replace(tzinfo=UTC)], kind="time", zone=ZONE)
    yield from _tests("day", [datetime(2024, 3, 4), datetime(2024, 3, 4, 12)], kind="time")
    yield from _tests("day", [], [[1], [6, 7]], term="weekday")
    pairs = [("whole", "whole"), ("real", "whole"), ("whole", "tiny"), ("big", "big")]
    pairs += [("single", "real"), ("real", "real")]
    for pair, term in itertools.product(pairs, ("difference", "product", "ratio")):
        yield from _tests(pair, [0.5], term=term)
    yield from _tests(("whole", "real"), [0.4], term="ratio", missing=[[-200], [-200]])
    clocks = {
        "moment": {},
        "zoned": {"zone": ZONE},
        "seconds": {"kind": "epoch seconds"},
        "millis": {"kind": "epoch milliseconds"},
        "micros": {"kind": "epoch microseconds"},
        "nanos": {"kind": "epoch nanoseconds"},
    }
    for name, storage in clocks.items():
        yield from _tests(name, [6, 23], term="hour", **storage)
        yield from _tests(name, [], [[1], [6, 7]], term="weekday", **storage)


# For each kind of column: one of them, and values that tests of it could take.
EXAMPLES = {
    "number": ("real", [0.2, [7, 0.1]]),
    "text": (NAME, [["tcp", "a b"], "10.0.0.0/8", ["letters", " "]]),
    "boolean": ("select", [[True]]),
    "time": ("moment", [_MOMENTS[5]]),
    "epoch seconds": ("seconds", [_SECONDS[5]]),
    "epoch milliseconds": ("millis", []),
    "epoch microseconds": ("micros", []),
    "epoch nanoseconds": ("nanos", []),
    "other": ("real", []),
    "list": ("value", []),
}


def registered_conditions():
    """Every term of one row with every registered test, on each kind of column that it takes."""
    values = [None, 1, *(value for _, given in EXAMPLES.values() for value in given)]
    plain = [term for term in TERMS.values() if not isinstance(term, ContextTerm)]
    for term, op, value in itertools.product(plain, TESTS, values):
        for kind in dict.fromkeys(term.kinds):
            with contextlib.suppress(InputError):  # the value does not suit the test or the kind
                name = "ports" if kind == "list" and not _is_text(value) else EXAMPLES[kind][0]
                name = "ip" if op.endswith("network") else name
                columns = [name, "whole"][: term.operands]
                yield Condition(columns, op, value, term=term.name, kind=kind)


def _field(name, kind, *missing, zone=None):
    return Field(name, Column(kind, missing, zone))


# Each clock has a span that some of its rows are exactly apart.
CLOCKS = {
    _field("instant", "time"): timedelta(seconds=2),
    _field("moment", "time"): timedelta(hours=21),
    _field("zoned", "time", zone=ZONE): timedelta(hours=28),
    _field("day", "time"): timedelta(days=1),
    _field("seconds", "epoch seconds"): timedelta(hours=14),
    _field("millis", "epoch milliseconds"): timedelta(hours=7),
    _field("elapsed", "number"): timedelta(milliseconds=700),
    _field("nanos", "epoch nanoseconds"): timedelta(days=30),
}
_KEYS = [_field("tiny", "other"), None, _field("select", "boolean"), _field(NAME, "text", "-")]
_NUMBERS = [_field("amount", "number", -200), *(_field(n, "number") for n in ("real", "single"))]
_COUNTED = [_field("line", "text", "-"), _field("real", "number"), _field("big", "other")]


def windows():
    """Each statistic meets each kind of key, value and clock, though not in every combination."""
    for statistic in Statistic:
        values = _NUMBERS if statistic.takes_number else _COUNTED
        for at, (clock, span) in enumerate(CLOCKS.items()):
            of = values[at % len(values)] if statistic.takes_column else None
            key = _KEYS[at % len(_KEYS)]
            window = Window(statistic, of, key, clock, span if statistic.takes_span else None)
            yield window
            if statistic in (Statistic.COUNT, Statistic.DISTINCT) and at % 2:
                yield replace(window, fixed=True)
    for season, clock in zip([*Season, *Season], list(CLOCKS)[1:5], strict=True):
        yield Window(Statistic.MINUS_USUAL, _NUMBERS[0], None, clock, season=season)


def window_conditions():
    """Every term over earlier rows, with every test that it takes."""
    first = {window.statistic: window for window in reversed(list(windows()))}
    for window, op, value in itertools.product(first.values(), TESTS, [None, 1, 14, [True]]):
        with contextlib.suppress(InputError):
            yield on_window(window, op, value)


def _is_text(value):
    return isinstance(value[0] if isinstance(value, list) else value, str)


def lone_rules():
    return [
        Rule([condition]) for condition in dict.fromkeys([*conditions(), *registered_conditions()])
    ]


def rule_sets(count=25):
    draw, pool = random.Random(1), list(conditions())
    return [
        RuleSet(Rule(draw.sample(pool, draw.randint(1, 3))) for _ in range(size % 5))
        for size in range(count)
    ]


# What SIEMs are given

NAMES = [
    *("Source IP", "c-ip", "cs(User-Agent)", "id.resp_p", "event.type", "@timestamp", "1st", "_x"),
    *("title", "time", "date", "project", "desc", "first", "in", "By", "NOT", "a.in", "True"),
    *("it's", "`x`", 'say "hi"', "back\\slash", "a[0]", "a:b", "{x}", "é名", "__id", "plain_1"),
]
BARE = ["10.0.0.1", "11.0.0.0", "172.31.0.9", "172.32.0.9", "192.168.1.7", "fd00::1", "2a00::1"]


def siem_table():
    """As a SIEM holds logs: no NaN, only bare addresses, and no values that differ only by case."""
    return (
        table()
        .rename({NAME: "user"})
        .select(*SIEM_COLUMNS, "moment", "at")
        .with_columns(
            pl.col(pl.Float64).fill_nan(None),
            pl.col("user").replace("TCP", "udp"),
            pl.col("line").replace({"İSTANBUL": "ISTANBUL", "\N{KELVIN SIGN}ey": "Key"}),
            ip=pl.Series([*BARE, None] * 40)[:300],
        )
    )


SIEM_COLUMNS = ("real", "tiny", "whole", "select", "line", "user", "ip")


def siem_conditions():
    for c in conditions():
        if c.columns[0] == NAME and c.value != ("TCP",):
            yield replace(c, columns=("user",))
        elif c.columns[0] in ("real", "tiny", "whole", "select", "line", "moment"):
            yield c
    for op in ("in network", "not in network"):
        yield from (Condition("ip", op, nets) for nets in ("172.16.0.0/12", PRIVATE_NETWORKS))


def on_name(name):
    """A condition of each kind on a column of text."""
    yield from (Condition(name, op, ["x", "y"]) for op in ("in", "not in", "contains"))
    yield Condition(name, "in", "x")
    yield Condition(name, "in network", "10.0.0.0/8")
    yield Condition(name, "is missing")


def count(limit, of=(), per="user", window="1d", op=">=", fixed=False):
    term = "distinct" if of else "count"
    sliding = Condition(of, op, limit, term=term, per=per, window=window, time="moment")
    return on_window(replace(window_of(sliding), fixed=fixed), op, limit)


def counting_rules(**options):
    """Counts alone, beside a plain condition, and beside each other."""
    rows, ports = count(2, **options), count(2.5, "whole", "select", "7h", **options)
    plain = Condition("real", ">", 0)
    keyless = [count(35, per=None, **options), count(8, "whole", None, op="<", **options)]
    together = [[rows, plain], [ports, plain], [rows, ports, plain]]
    return [*(Rule([c]) for c in (rows, ports, *keyless)), *map(Rule, together)]
