"""What a line says, whether it stands alone or follows a header."""

import re

from sapwood.base.extract import Escaping, Step
from sapwood.derive.fields.json_cells import JSON_OBJECT, json_fields
from sapwood.derive.fields.pairs import IN_QUOTES, KEY, cef_fields, pair_fields, pairs_in
from sapwood.derive.fields.sample import MOST, NEARLY_ALL, Fields, LineSample, Steps, share
from sapwood.derive.fields.stamps import DAY_MONTH_NAME
from sapwood.rules.addresses import IPV4_PATTERN

_ACCESS = (
    r"([^ ]+) [^ ]+ ([^ ]+) \[([0-9]+/[A-Za-z]{3}/[0-9]{4}[: ][^\]]+)\] "
    f'"({IN_QUOTES})" ([0-9]{{3}}|-) ([0-9]+|-)([^0-9].*)?$'
)
_ACCESS_GROUPS = ["address", "user", "time", "request", "status", "bytes", "end"]
_COMBINED = f'^(?: "({IN_QUOTES})" "({IN_QUOTES})"?)?(.*)$'  # a server may cut the agent short
_REQUEST = "^(?:([A-Z]+) )?(.*?)(?: ([A-Z]+/[0-9][.0-9]*))?$"
_EXTRA = f' +("{IN_QUOTES}"|[^ "][^ ]*)'
_MOST_EXTRAS = 8
_CEF_CELL = r"([^|\\]*(?:\\.[^|\\]*)*)[|]"
_CEF_HEADER = ("vendor", "product", "version", "signature", "name", "severity")
_CEF = f"CEF: ?[01][|]{_CEF_CELL * 6}(.*)"
_LEEF = f"LEEF:[12][.]0[|]{_CEF_CELL * 4}(.*)"
_HEX = "[0-9A-Fa-f]{1,4}"
_MORE_HEX = f"(?::{_HEX}){{0,5}}"
_IPV6 = f"{_HEX}(?::{_HEX}){{7}}|[0-9A-Fa-f]{{4}}{_MORE_HEX}::(?:{_HEX}{_MORE_HEX})?"
_ADDRESS = f"(?:^|[^A-Za-z0-9._])({IPV4_PATTERN}|{_IPV6})(?:[^A-Za-z0-9._]|[.][^A-Za-z0-9]|[.]?$)"
_RARE = 0.01  # of the lines
_PAIRS_OF_A_RECORD = 2
_PAIRS_AFTER_WORDS = 5


def named_body(sample: LineSample, steps: Steps, least: float = MOST) -> Fields:
    """The fields of JSON, CEF, LEEF or an access log, if so many of the texts are that."""
    texts = sample.texts(steps)
    if share(texts, f"^{JSON_OBJECT}") > least:
        return json_fields(sample, steps)
    if share(texts, f"^{_CEF}") > least:
        fields = _header(sample, steps, f"^{_CEF}", _CEF_HEADER)
        return merged(fields, cef_fields(sample, (*steps, Step(f"^{_CEF}", 7))))
    if share(texts, f"^{_LEEF}") > least:
        fields = _header(sample, steps, f"^{_LEEF}", _CEF_HEADER[:4])
        return merged(fields, pair_fields(sample, (*steps, Step(f"^{_LEEF}", 5)), 1))
    if share(texts, f"^{_ACCESS}") > least:
        return _access_fields(sample, steps, has_site=False)
    if share(texts, f"^[^ ]+ {_ACCESS}") > least:
        return _access_fields(sample, steps, has_site=True)
    return {}


def message_fields(sample: LineSample, steps: Steps) -> Fields:
    """The fields of the text after a header. It is a field itself unless the others say it all."""
    texts, message = sample.texts(steps), {"message": sample.field(steps)}
    if fields := named_body(sample, steps, least=MOST):
        return fields if named_body(sample, steps, least=NEARLY_ALL) else merged(message, fields)
    if (in_pairs := share_of_records(texts.to_list())) >= NEARLY_ALL:
        message = {}
    pairs = pair_fields(sample, steps, 1 if in_pairs > MOST else max(2, _RARE * len(texts)))
    return merged(message, address_field(sample, steps, pairs), pairs)


def record_fields(sample: LineSample) -> Fields:
    """The fields of lines that are key=value pairs with no header."""
    if share_of_records(sample.texts().to_list(), after_words=True) <= MOST:
        return {}
    steps = (Step("^([^=]+=.*)"),)
    pairs = pair_fields(sample, steps, 1)
    if share_of_records(sample.texts().to_list()) >= NEARLY_ALL:
        return pairs
    return merged({"message": sample.field(steps)}, pairs)


def share_of_records(texts: list[str], *, after_words: bool = False) -> float:
    """Of the texts that are pairs and little else, as a command with some settings is not."""

    def is_record(text: str) -> bool:
        pairs = pairs_in(text)
        if len(pairs) < _PAIRS_OF_A_RECORD or "CN" in dict(pairs):  # a certificate's name
            return False
        opening = len(re.findall("[A-Za-z][^ ]*", text[: text.index(f"{pairs[0][0]}=")]))
        is_spaced = all(
            tail[-1:] == " " and tail.strip()[-1:] not in ",;" for _, tail in pairs[:-1]
        )
        loose = sum(len(t.split()[1:]) for _, t in pairs if is_spaced and t[:1] not in "\"'")
        if opening and not (after_words and len(pairs) >= _PAIRS_AFTER_WORDS):
            return False
        return 2 * (opening + loose) < len(pairs)

    some = texts[:: len(texts) // 500 + 1]
    return sum(map(is_record, some)) / max(len(some), 1)


def address_field(sample: LineSample, steps: Steps, pairs: Fields) -> Fields:
    """The first address in the text, unless there is none or it is always the value of one key."""
    address = (*steps, Step(_ADDRESS))
    found = sample.lines.after(address)
    if not found.count():
        return {}
    for column in pairs.values():
        if extract := column.source.extract:
            same = (sample.lines.after(extract.steps).str.strip_chars('"') == found).sum()
            if same >= NEARLY_ALL * found.count():
                return {}
    return {"address": sample.field(address)}


def merged(*groups: Fields) -> Fields:
    """All the fields. One whose name is taken, in any case, gets a number: `time_2`."""
    fields: Fields = {}
    taken: set[str] = set()
    for name, column in (item for group in groups for item in group.items()):
        names = (name, *(f"{name}_{number}" for number in range(2, len(taken) + 3)))
        free = next(name for name in names if name.lower() not in taken)
        fields[free] = column
        taken.add(free.lower())
    return fields


def _header(sample: LineSample, steps: Steps, pattern: str, names: tuple[str, ...]) -> Fields:
    fields = {}
    for group, name in enumerate(names, 1):
        define = sample.guessed if name == "severity" else sample.field
        fields[name] = define((*steps, Step(pattern, group)), encoding=Escaping.CEF)
    return fields


def _access_fields(sample: LineSample, steps: Steps, *, has_site: bool) -> Fields:
    """Each character has one way through the first pattern, which makes it quick. The request
    and the line's end repeat, so the patterns for those run on far fewer texts."""

    def groups(within: Steps, pattern: str, names: list[str]) -> dict[str, Steps]:
        return {name: (*within, Step(pattern, group)) for group, name in enumerate(names, 1)}

    at = groups(steps, f"^{'([^ ]+) ' * has_site}{_ACCESS}", ["site"] * has_site + _ACCESS_GROUPS)
    at |= groups(at.pop("request"), _REQUEST, ["method", "path", "protocol"])
    at |= groups(at.pop("end"), _COMBINED, ["referrer", "agent", "extras"])
    fields = {"time": sample.time(at.pop("time"), DAY_MONTH_NAME)}
    extras = _extras(sample, at.pop("extras"))
    for name, field in at.items():
        if len(sample.texts(field)):
            fields[name] = sample.field(field, "number" if name in ("status", "bytes") else "text")
    return merged(fields, extras)


def _extras(sample: LineSample, steps: Steps) -> Fields:
    """What a server was told to add to its lines: values by their place, and then pairs."""
    texts, fields = sample.texts(steps), {}
    for place in range(_MOST_EXTRAS):
        before = "^" + _EXTRA.replace('("', '(?:"') * place
        if share(texts, before + _EXTRA) <= MOST or share(texts, f"{before} +{KEY}=") > MOST:
            break
        extra = (*steps, Step(before + _EXTRA))
        fields[f"extra_{place + 1}"] = sample.guessed(extra, Escaping.QUOTED)
    return merged(fields, pair_fields(sample, steps, max(2, _RARE * len(texts))))
