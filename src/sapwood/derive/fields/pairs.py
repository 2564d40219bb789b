"""Fields that are written as key=value: logfmt, auditd, firewalls and the end of a CEF line."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from sapwood.base.extract import Escaping, Step
from sapwood.derive.fields.sample import Fields, LineSample, Steps, share

MOST_FIELDS = 100  # of one column
KEY = "[A-Za-z_][-A-Za-z0-9_.]{0,63}"
BEFORE_KEY = r"[ \t,;|'(\[{>]"
IN_QUOTES = r'[^"\\]*(?:\\.[^"\\]*)*'
_QUOTED = f'"{IN_QUOTES}"'
_PAIR = re.compile(f"(?s){_QUOTED}|(?:^|(?<={BEFORE_KEY}))({KEY})=(?!=)")
_CEF_PAIR = re.compile(f"(?:^| )({KEY})=")
_USUALLY = 0.8
_CLOSERS = {",": ",", ";": ";", "'": "'", ")": "(", "]": "[", "}": "{"}  # each with its opener


def pairs_in(text: str) -> list[tuple[str, str]]:
    """Each key outside quotes, with all that follows it up to the next.

    >>> pairs_in('to=<a@b>, said="x=1" ok=1')
    [('to', '<a@b>, '), ('said', '"x=1" '), ('ok', '1')]
    """
    keys = [found for found in _PAIR.finditer(text) if found[1]]
    ends = [*(found.start() for found in keys[1:]), len(text)]
    return [(found[1], text[found.end() : end]) for found, end in zip(keys, ends, strict=False)]


def pair_fields(sample: LineSample, steps: Steps, fewest_lines: float) -> Fields:
    """A field for each key in so many lines, the commonest first. A line's first value counts."""
    texts = sample.texts(steps)
    texts = texts.filter(texts.str.contains("=", literal=True))
    lines: Counter[str] = Counter()
    tails: dict[str, list[str]] = defaultdict(list)
    last_tails: dict[str, list[str]] = defaultdict(list)
    for text in texts:
        pairs = pairs_in(text)
        lines.update(dict(pairs).keys())
        for at, (key, tail) in enumerate(pairs, 1):
            (last_tails if at == len(pairs) else tails)[key].append(tail)
    has_quotes = texts.str.contains('"', literal=True).any()
    # Someone else may have written the text in quotes, so a key there must not count.
    outside_quotes = f'(?:[^"]*{_QUOTED})*?(?:[^"]*?{BEFORE_KEY})??'
    line_mark = _separator([tail for some in tails.values() for tail in some])
    fields = {}
    for key in _commonest(lines, fewest_lines):
        mark = _separator(tails[key]) if tails[key] else line_mark.strip(",;")
        value = _value_pattern([*tails[key], *last_tails[key]], mark)
        if has_quotes:  # PostgreSQL takes the whole of a value only if the match runs to the end
            step = Step(f"^(?:{outside_quotes}{_literal(key)}=){value}.*$")
        else:
            step = Step(f"(?:^|{BEFORE_KEY}){_literal(key)}={value}")
        if share(sample.texts((*steps, step)), "."):
            fields[key] = sample.guessed((*steps, step), Escaping.QUOTED)
    return fields


def cef_fields(sample: LineSample, steps: Steps) -> Fields:
    """In CEF a value has no quotes, and runs to the next key."""
    found = (dict.fromkeys(_CEF_PAIR.findall(text)) for text in sample.texts(steps))
    fields = {}
    for key in _commonest(Counter(key for keys in found for key in keys), 1):
        # {1,1}? makes PostgreSQL take the shortest match, as the others do.
        step = Step(f"(?:^| ){{1,1}}?{_literal(key)}=(|.*?[^ ]){{1,1}}?(?: +{KEY}=| *$)")
        fields[key] = sample.guessed((*steps, step), Escaping.CEF)
    return fields


def _commonest(lines: Counter[str], fewest_lines: float) -> list[str]:
    """One more than the limit, so that going over it shows."""
    return [key for key, count in lines.most_common(MOST_FIELDS + 1) if count >= fewest_lines]


def _literal(key: str) -> str:
    return key.replace(".", "[.]")


def _usual(marks: Iterable[str], among: str) -> str:
    """The one of these characters that most of the marks are, if any."""
    counts = Counter(marks)
    return next((m for m in among if counts[m] >= _USUALLY * max(counts.total(), 1)), "")


def _separator(tails: Sequence[str]) -> str:
    """What parts a pair from the next, if that is not a space."""
    return _usual((tail.rstrip(" ")[-1:] for tail in tails), ",;|\t")


def _value_pattern(tails: Sequence[str], separator: str) -> str:
    if _usual((tail[:1] if "'" in tail[1:] else "" for tail in tails), "'"):
        return "'([^']*)'"
    if separator:
        stops = rf"\r\n{separator}".replace("\t", r"\t")
        return f'({_QUOTED}|(?:[^"{stops}][^{stops}]*)?[^" {stops}])'
    words = [re.split("[ \t\r\n]", tail, maxsplit=1)[0] for tail in tails]
    stops = r" \t\r\n" + "".join(re.escape(m) for m in _CLOSERS if _only_closes(m, words))
    return f'({_QUOTED}|[^"{stops}][^{stops}]*|)'


def _only_closes(mark: str, words: Sequence[str]) -> bool:
    """Whether the mark belongs to the text around these values, as in `(uid=0)`."""
    marked = [word for word in words if mark in word]
    closing = sum(word[-1] == mark and _CLOSERS[mark] not in word[:-1] for word in marked)
    return closing >= max(_USUALLY * len(marked), len(words) / 10)
