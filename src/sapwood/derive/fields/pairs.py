"""Fields that are written as key=value: logfmt, auditd, firewalls and the end of a CEF line."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cache

from sapwood.base.extract import QUOTED, Escaping, Step
from sapwood.derive.fields.extracting import BEFORE_KEY, OUTSIDE_QUOTES
from sapwood.derive.fields.sample import MOST, USUALLY, Fields, LineSample, Steps, extract_of, share

KEY = "[A-Za-z_][-A-Za-z0-9_.]{0,63}"
_SINGLE_QUOTED = "='[^']*'"
_BEFORE_KEY_BUT_QUOTE = BEFORE_KEY.replace("'", "")
_OUTSIDE_ANY_QUOTES = (
    f"""^(?:(?:(?:[^"=]*(?:=?{QUOTED}|{_SINGLE_QUOTED}|=+[^"'=]))*?"""
    f'[^"=]*?=*{_BEFORE_KEY_BUT_QUOTE})??'
)
_PAIR = re.compile(f"(?s){QUOTED}|(?:^|(?<={BEFORE_KEY}))({KEY})=(?!=)")
_CEF_PAIR = re.compile(f"(?:^| )({KEY})=")
_SPILLS = re.compile(r"""[A-Za-z][^ ]* +[^ "=]""")  # a word, and more before the next key
_CLOSERS = {",": ",", ";": ";", "'": "'", ")": "(", "]": "[", "}": "{"}  # each with its opener
_PAIRS_OF_A_RECORD = 2
_PAIRS_AFTER_WORDS = 5
_JUDGED_TEXTS = 500


def pairs_in(text: str) -> list[tuple[str, str]]:
    """Each key outside quotes, with all that follows it up to the next.

    >>> pairs_in('to=<a@b>, said="x=1" ok=1')
    [('to', '<a@b>, '), ('said', '"x=1" '), ('ok', '1')]
    """
    keys = [found for found in _PAIR.finditer(text) if found[1]] if "=" in text else []
    ends = [*(found.start() for found in keys[1:]), len(text)]
    return [(found[1], text[found.end() : end]) for found, end in zip(keys, ends, strict=False)]


def share_of_records(texts: list[str], *, after_words: bool = False) -> float:
    """Of the texts that are pairs and little else, as a command with some settings is not."""

    def is_record(text: str) -> bool:
        pairs = pairs_in(text)
        if len(pairs) < _PAIRS_OF_A_RECORD or "CN" in dict(pairs):  # a certificate's name
            return False
        opening = len(re.findall("[A-Za-z][^ ]*", text[: text.index(f"{pairs[0][0]}=")]))
        if opening and not (after_words and len(pairs) >= _PAIRS_AFTER_WORDS):
            return False
        is_spaced = all(
            tail[-1:] == " " and tail.strip()[-1:] not in ",;" for _, tail in pairs[:-1]
        )
        loose = sum(len(t.split()[1:]) for _, t in pairs if is_spaced and _spills_oddly(t))
        return 2 * (opening + loose) < len(pairs)

    some = texts[:: len(texts) // _JUDGED_TEXTS + 1]
    return sum(map(is_record, some)) / max(len(some), 1)


def _spills_oddly(tail: str) -> bool:
    """Whether what follows a key is neither in quotes nor plain words."""
    return tail[:1] not in "\"'" and not re.fullmatch(r"[A-Za-z][\w ,.']*", tail)


def pair_fields(
    sample: LineSample,
    steps: Steps,
    least: float = 0,
    *,
    is_record: bool = False,
    encoding: Escaping = Escaping.QUOTED,
) -> Fields:
    """A field for each key in this share of the lines. A line's first value counts.

    In a record, words that follow a value belong to it: `msg=login failed`.
    """
    texts, pairs_of = sample.texts(steps), cache(pairs_in)
    tails: dict[str, list[str]] = defaultdict(list)
    last_tails: dict[str, list[str]] = defaultdict(list)
    for pairs in map(pairs_of, texts):
        for at, (key, tail) in enumerate(pairs, 1):
            (last_tails if at == len(pairs) else tails)[key].append(tail)
    # auditd puts pairs of its own in single quotes. Others put a value there.
    in_single_quotes = texts.str.extract(f"({_SINGLE_QUOTED})").drop_nulls()
    are_values = len(in_single_quotes) and share(in_single_quotes, "'.*=") < MOST
    before = _OUTSIDE_ANY_QUOTES if are_values else OUTSIDE_QUOTES
    line_mark = _separator([tail for some in tails.values() for tail in some])
    fields = {}
    for key in sample.commonest(steps, lambda text: dict(pairs_of(text)), least):
        mark = _separator(tails[key]) if tails[key] else line_mark.strip(",;")
        value = _value_pattern([*tails[key], *last_tails[key]], mark, is_record=is_record)
        # PostgreSQL takes the whole of a value only if the match runs to the end.
        step = Step(f"{before}{_literal(key)}=){value}.*$")
        if share(sample.texts((*steps, step)), "."):
            fields[key] = sample.guessed((*steps, step), encoding)
    return fields


def say_it_all(sample: LineSample, steps: Steps, pairs: Fields) -> bool:
    """Whether every letter of every text is in one of these keys or values."""
    left = sample.cells(steps).str.count_matches("[A-Za-z]").cast(int)
    for key, field in pairs.items():
        pair = key + sample.cells(extract_of(field).steps)
        left -= pair.str.count_matches("[A-Za-z]").fill_null(0)
    return not (left > 0).any()


def cef_fields(sample: LineSample, steps: Steps) -> Fields:
    """In CEF a value has no quotes, and runs to the next key."""
    fields = {}
    for key in sample.commonest(steps, _CEF_PAIR.findall):
        # {1,1}? makes PostgreSQL take the shortest match, as the others do.
        step = Step(f"(?:^| ){{1,1}}?{_literal(key)}=(|.*?[^ ]){{1,1}}?(?: +{KEY}=| *$)")
        fields[key] = sample.guessed((*steps, step), Escaping.CEF)
    return fields


def delimited_fields(sample: LineSample, steps: Steps, delimiter: str) -> Fields:
    """In LEEF a value has no quotes, and runs to the delimiter."""
    mark = re.sub(r"[\]\[\\^-]", r"\\\g<0>", delimiter)
    start = f"(?:^|[{mark}]) *"
    return {
        key: sample.guessed((*steps, Step(f"{start}{_literal(key)}=([^{mark}]*)")))
        for key in sample.commonest(steps, re.compile(f"{start}({KEY})=").findall)
    }


def _literal(key: str) -> str:
    return key.replace(".", "[.]")


def _usual(marks: Iterable[str], among: str) -> str:
    """The one of these characters that most of the marks are, if any."""
    counts = Counter(marks)
    return next((m for m in among if counts[m] >= USUALLY * max(counts.total(), 1)), "")


def _separator(tails: Sequence[str]) -> str:
    """What parts a pair from the next, if that is not a space."""
    return _usual((tail.rstrip(" ")[-1:] for tail in tails), ",;|\t")


def _value_pattern(tails: Sequence[str], separator: str, *, is_record: bool) -> str:
    if _usual((tail[:1] if "'" in tail[1:] else "" for tail in tails), "'"):
        return "'([^']*)'"
    if separator:
        stops = rf"\r\n{separator}".replace("\t", r"\t")
        return f'({QUOTED}|(?:[^"{stops}][^{stops}]*)?[^" {stops}])'
    if is_record and any(map(_SPILLS.match, tails)):
        return rf"""({QUOTED}|[^" \t\r\n][^ \t\r\n]*(?: +[^ \t\r\n"=]+)*|)(?:[ \t\r\n]|$)"""
    words = [re.split("[ \t\r\n]", tail, maxsplit=1)[0] for tail in tails]
    stops = r" \t\r\n" + "".join(re.escape(m) for m in _CLOSERS if _only_closes(m, words))
    return f'({QUOTED}|[^"{stops}][^{stops}]*|)'


def _only_closes(mark: str, words: Sequence[str]) -> bool:
    """Whether the mark belongs to the text around these values, as in `(uid=0)`."""
    marked = [word for word in words if mark in word]
    closing = sum(word[-1] == mark and _CLOSERS[mark] not in word[:-1] for word in marked)
    return closing >= max(USUALLY * len(marked), len(words) / 10)
