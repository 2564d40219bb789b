"""Fields that no key names: the numbers and addresses in a message, by a word or by their place."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from sapwood.base.extract import IN_QUOTES, MONTHS, NUMERAL, QUOTED, Escaping, Step, Take
from sapwood.derive.fields.pairs import pair_fields
from sapwood.derive.fields.sample import (
    MOST,
    NEARLY_ALL,
    RARE,
    USUALLY,
    Fields,
    LineSample,
    Steps,
    extract_of,
    merged,
    share,
)
from sapwood.rules.addresses import IPV4_PATTERN

_HEX = "[0-9A-Fa-f]{1,4}"
_MORE_HEX = f"(?::{_HEX}){{0,5}}"
_IPV6 = f"{_HEX}(?::{_HEX}){{7}}|[0-9A-Fa-f]{{4}}{_MORE_HEX}::(?:{_HEX}{_MORE_HEX})?"
_ADDRESS = f"{IPV4_PATTERN}|{_IPV6}"
_VALUES = {"address": _ADDRESS, "number": NUMERAL, "duration": "(?:[0-9.]+(?:h|m|s|ms|us|µs|ns))+"}
_ANY_VALUE = f"^(?:{'|'.join(_VALUES.values())})$"
# A token is taken whole, so that no value is found within `ssh2`, a date or a time of day.
_REST_OF_TOKEN = "[A-Za-z0-9_µ]*(?:[-.][A-Za-z0-9_µ]+)*"
_TIME_OF_DAY = "[0-9][0-9]?:[0-9][0-9]:[0-9][0-9](?:[.,][0-9]+)?"
_TOKEN = f"{_IPV6}|{_TIME_OF_DAY}|-?[A-Za-z0-9_]{_REST_OF_TOKEN}"
_FIGURE = f"(?:{_IPV6}|-?[0-9]{_REST_OF_TOKEN})"
_FIGURES = rf'{_FIGURE}(?:[^A-Za-z0-9_"\\\n]+{_FIGURE})*'  # with no word between them
_AFTER_WORD = r"[ \t:#(\[<'/,][ \t:#(\[<'/=*]*"
# A word of one or two letters says too little, so the one before it counts too.
_WORD_AND_FIGURES = re.compile(
    rf"{QUOTED}|(?:(?<![A-Za-z0-9_/])((?:[A-Za-z]+ )?[A-Za-z]{{1,2}}|[A-Za-z][A-Za-z_]+)"
    rf"{_AFTER_WORD}|^[(\[]?)({_FIGURES})"
)
# What follows a value that is not within quotes, where someone else may have written it.
_QUOTES_PAIR_UP = f"{IN_QUOTES}(?:{QUOTED}{IN_QUOTES})*$"
_PART = rf'(?:{QUOTED}|\[[^\]]*\]|\{{[^}}]*\}}|[^ \t"\[{{])[^ \t]*'  # quotes and brackets whole
_PLAIN_WORD = "^[A-Za-z][a-z]*[:,.]?$|^[A-Z]+:$"

_ADDRESS_END = rf'[.]?(?:[^A-Za-z0-9._"\\]{_QUOTES_PAIR_UP}|$)'
# A user's name may look like an address, but the server writes the true one after it.
_CLIENT = (
    f"^(?:.*[^A-Za-z])?(?:from|rhost|client|src)[=: ]+({_ADDRESS}){_ADDRESS_END}",
    f"^.* ({_ADDRESS}) port {_QUOTES_PAIR_UP}",
)
_ADDRESS_OUTSIDE_QUOTES = f"(?:^|[^A-Za-z0-9._])({_ADDRESS}){_ADDRESS_END}"
_ANY_ADDRESS = f"(?:^|[^A-Za-z0-9._])({_ADDRESS})(?:[^A-Za-z0-9._]|[.][^A-Za-z0-9]|[.]?$)"
_ENDPOINT = rf"^\[?({_ADDRESS})\]?(?::([0-9]{{1,5}}))?(?: *,.*)?$"

_MOST_BY_WORD = 12
_MOST_PLACES = 40
_MOST_IN_A_ROW = 8
_FEWEST_PARTS = 3
_PROSE = 0.4  # of its parts are plain words
_LINES_A_TEMPLATE = 20
_FEWEST_MESSAGES = 100  # that differ


class _Spot(NamedTuple):
    """Where a value stands in a message."""

    word: str  # before it; none at the start of the message
    later: int  # how often the word comes again with a figure
    rank: int  # among the figures that follow the word
    holds: str  # a key of `_VALUES`
    is_port: bool


def loose_fields(sample: LineSample, steps: Steps, named: Fields) -> Fields:
    """The values of a message that vary, and that are not among the `named` fields already."""
    seen = [sample.cells(extract_of(field).steps).str.strip_chars('"') for field in named.values()]
    address = _address_field(sample, steps, seen)
    if named or not _is_in_columns(sample.texts(steps)):
        by_word = _new(sample, _by_word(sample, steps), seen, _MOST_BY_WORD)
        # The place is what stays where the word before varies, as after a path or a name.
        placed = (
            (name, (*at, Step(f"({_ANY_VALUE})")))
            for name, at in _by_place(sample, steps, "field")
            if sample.texts(at).str.contains(_ANY_VALUE).sum() > USUALLY * len(sample.texts(steps))
            and not _are_read(sample.cells(at), seen)
        )
        return merged(address, by_word, _new(sample, placed, seen, _MOST_BY_WORD))
    layout = _layout(sample, steps)
    by_place = _new(sample, _by_place(sample, (*steps, layout), "field"), seen, _MOST_PLACES)
    others = (*steps, replace(layout, take=Take.UNMATCHED))
    return merged(address, by_place, _new(sample, _by_word(sample, others), seen, _MOST_BY_WORD))


def placed_values(sample: LineSample, steps: Steps, name: str) -> Fields:
    """The parts that vary in a text which is known to be in columns: `extra_1`, `extra_2`, …"""
    return _new(sample, _by_place(sample, steps, name), [], _MOST_PLACES)


def header_values(sample: LineSample, steps: Steps, name: str) -> Fields:
    """The pairs, the address and the other values in a part of a header: `source_1`, …"""
    pairs = pair_fields(sample, steps, MOST)
    seen = [sample.cells(extract_of(field).steps) for field in pairs.values()]
    address = _address_field(sample, steps, seen)
    values = (
        found for found in _by_place(sample, steps, name) if _holds(sample, found[1], _ANY_VALUE)
    )
    return merged(pairs, address, _new(sample, values, seen, _MOST_PLACES))


def endpoint_fields(sample: LineSample) -> Fields:
    """The parts of `address:port`, or the client at the head of a chain of proxies."""
    texts = sample.texts()
    if share(texts, _ENDPOINT) < USUALLY or share(texts, f"^(?:{_ADDRESS})$") > NEARLY_ALL:
        return {}
    address, port = (Step(_ENDPOINT, 1),), (Step(_ENDPOINT, 2),)
    has_ports = len(sample.texts(port)) >= NEARLY_ALL * len(texts)
    ports = {"port": sample.field(port, "number")} if has_ports else {}
    return {"address": sample.field(address)} | ports


def are_messages(texts: pl.Series) -> bool:
    """Whether a program wrote these texts: many sentences from few templates, or rows of values."""
    if texts.n_unique() < min(_FEWEST_MESSAGES, MOST * len(texts)):  # categories, as "26 to 30"
        return False
    parts = texts.str.extract_all(_PART)
    if (parts.list.len() >= _FEWEST_PARTS).sum() < MOST * len(texts):
        return False
    openings = parts.list.head(2).list.join(" ").str.replace_all("[^ ]*[0-9][^ ]*", "0")
    if openings.n_unique() * _LINES_A_TEMPLATE > len(texts):
        return False
    every = parts.explode(empty_as_null=True)
    return share(every, _PLAIN_WORD) >= _PROSE or share(every, _ANY_VALUE) >= MOST


def _new(
    sample: LineSample, found: Iterator[tuple[str, Steps]], seen: list[pl.Series], most: int
) -> Fields:
    """The first so many that vary and repeat none of the `seen` values, to which they are added."""
    fields: list[Fields] = []
    for name, steps in found:
        cells = sample.cells(steps)
        if _measures_something(cells) and not repeats_any(cells, seen):
            fields.append({name: sample.guessed(steps, _encoding_of(cells))})
            seen.append(cells)
        if len(fields) == most:
            break
    return merged(*fields)


def _measures_something(cells: pl.Series) -> bool:
    """A constant does not, and nor does a number that counts the lines."""
    counts_lines = (cells.cast(pl.Int64, strict=False).diff() == 1).sum() > _LINES_A_TEMPLATE
    return cells.drop_nulls().n_unique() > 1 and not (counts_lines and cells.is_unique().all())


def _encoding_of(cells: pl.Series) -> Escaping:
    return Escaping.QUOTED if share(cells, '^"') else Escaping.PLAIN


def repeats_any(cells: pl.Series, others: list[pl.Series]) -> bool:
    return any((cells == other).sum() >= (1 - RARE) * cells.count() for other in others)


def _are_read(cells: pl.Series, others: list[pl.Series]) -> bool:
    """Whether one of the others has the value in each line, though not always the same one."""
    is_read = pl.select(pl.any_horizontal(False, *(cells == other for other in others)))
    return bool(is_read.to_series().sum() >= USUALLY * cells.count())


def _address_field(sample: LineSample, steps: Steps, seen: list[pl.Series]) -> Fields:
    """The client's address, or else the first, unless it is always the value of one key."""
    texts = sample.texts(steps)
    if not (with_any := share(texts, _ANY_ADDRESS)):
        return {}
    is_quoted = share(texts, _ADDRESS_OUTSIDE_QUOTES) < MOST * with_any
    client = (Step(pattern, take=Take.GROUP_OR_ALL) for pattern in _CLIENT)
    address = (*steps, *client, Step(_ANY_ADDRESS if is_quoted else _ADDRESS_OUTSIDE_QUOTES))
    if repeats_any(sample.cells(address), seen):
        return {}
    seen.append(sample.cells(address))
    return {"address": sample.field(address)}


# By the word before


def _by_word(sample: LineSample, steps: Steps) -> Iterator[tuple[str, Steps]]:
    for spot in sample.commonest(steps, _spots_in, RARE):
        word = f"(?:.*[^A-Za-z0-9_])?{spot.word}{_AFTER_WORD}" if spot.word else r"[(\[]?"
        before_last = Step(f"^(.*[^A-Za-z0-9_]){spot.word}{_AFTER_WORD}{_FIGURE}")
        figures = Step(f"^{word}({_FIGURES}){_QUOTES_PAIR_UP}")
        token, value = Step(_TOKEN, spot.rank, Take.MATCH), Step(f"^({_VALUES[spot.holds]})$")
        name = spot.word.replace(" ", "_") or "value"
        if spot.rank > 1:
            name += "_port" if spot.is_port else f"_{spot.rank}"
        yield name, (*steps, *[before_last] * spot.later, figures, token, value)


def _spots_in(message: str) -> Iterator[_Spot]:
    found = [pair for pair in _WORD_AND_FIGURES.findall(message) if pair[1]]
    words = [word for word, _ in found]
    for at, (word, figures) in enumerate(found):
        later, previous = words[at + 1 :].count(word), ""
        if later > 1 or word.lower() in re.findall("...", MONTHS):
            continue
        for rank, token in enumerate(re.findall(_TOKEN, figures)[:_MOST_IN_A_ROW], 1):
            holds = next((k for k, value in _VALUES.items() if re.fullmatch(value, token)), "")
            if holds:
                yield _Spot(word, later, rank, holds, (previous, holds) == ("address", "number"))
            previous = holds


# By place


def _is_in_columns(texts: pl.Series) -> bool:
    """Whether most texts have the same number of parts, and few of those are plain words."""
    parts = texts.str.extract_all(_PART)
    widths = parts.list.len()
    usual = parts.filter((widths == widths.mode().max()) & (widths >= _FEWEST_PARTS))
    return (
        len(usual) > MOST * len(texts)
        and share(usual.explode(empty_as_null=True), _PLAIN_WORD) < _PROSE
    )


def _layout(sample: LineSample, steps: Steps) -> Step:
    """Takes the texts that have figures where most do, so that a stray sentence fills no place."""
    places = [sample.texts(at) for _, at in _places(sample, steps)]
    shapes = ["[-0-9][^ \t]*" if share(t, "^[-0-9]") > USUALLY else _PART for t in places]
    while shapes and shapes[-1] == _PART:
        shapes.pop()
    opening = "[ \t]+".join(shapes[:_MOST_IN_A_ROW])
    return Step(f"^({opening}.*)$")


def _places(sample: LineSample, steps: Steps, part: str = _PART) -> Iterator[tuple[int, Steps]]:
    """The steps to each part that most of the texts have."""
    texts = len(sample.texts(steps))
    for place in range(1, _MOST_PLACES + 1):
        at = (*steps, Step(part, place, Take.MATCH))
        if len(sample.texts(at)) <= MOST * texts:
            break
        yield place, at


def _by_place(sample: LineSample, steps: Steps, stem: str) -> Iterator[tuple[str, Steps]]:
    """Each part, and the values within one such as `10.0.0.1:443` or `0/0/12`."""
    for place, whole in _places(sample, steps):
        name, at = f"{stem}_{place}", whole
        if share(sample.texts(whole), r"^\[.*\]$") > USUALLY:
            at = (*whole, Step(r"^\[(.*)\]$"))
        is_quoted = share(sample.texts(at), '^"') > MOST
        is_whole = is_quoted or sample.guessed(at).kind != "text"
        tokens = {} if is_whole else dict(_places(sample, at, _TOKEN))
        values = [n for n, token in tokens.items() if _holds(sample, token, _ANY_VALUE)]
        is_split = bool(values) and len(values) >= MOST * len(tokens)
        if not is_split or len(values) < len(tokens):
            yield name, at
        for rank in values if is_split else ():
            is_port = rank > 1 and _holds(sample, tokens[rank - 1], f"^(?:{_ADDRESS})$")
            ending = "_port" if is_port else f"_{rank}"
            yield name + ending if len(tokens) > 1 else name, tokens[rank]


def _holds(sample: LineSample, steps: Steps, pattern: str) -> bool:
    return share(sample.texts(steps), pattern) >= NEARLY_ALL
