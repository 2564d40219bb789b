"""What a line says, whether it stands alone or follows a header."""

import re

from sapwood.base.extract import IN_QUOTES, Escaping, Step
from sapwood.derive.fields.json_cells import JSON_OBJECT, json_fields
from sapwood.derive.fields.loose import loose_fields, placed_values
from sapwood.derive.fields.pairs import (
    KEY,
    cef_fields,
    delimited_fields,
    pair_fields,
    say_it_all,
    share_of_records,
)
from sapwood.derive.fields.sample import (
    MOST,
    RARE,
    Fields,
    LineSample,
    Steps,
    extract_of,
    merged,
    share,
)
from sapwood.derive.fields.xml_cells import XML_ELEMENT, xml_fields
from sapwood.read.spelling.stamps import DAY_MONTH_NAME, UNIX

EVENT_FORMAT = "(?:CEF: ?[01]|LEEF: ?[12][.]0)[|]"
_USER = r"([^ ]+ (?:[^ \[][^ ]* )*)"  # it may have spaces, though not in most lines
_ACCESS = (
    f"([^ ,]+)(?:, ?[^ ,]+)* [^ ]+ {_USER}"  # the client may be followed by its proxies
    r"\[([0-9]+/[A-Za-z]{3}/[0-9]{4}[: ][^\]]+)\] "
    f'"({IN_QUOTES})" ([0-9]{{3}}|-) ([0-9]+|-)([^0-9].*)?$'
)
_PLAIN_ACCESS = _ACCESS.replace(_USER, "([^ ]+ )")
_ACCESS_GROUPS = ["address", "user", "time", "request", "status", "bytes", "end"]
_COMBINED = f'^(?: "({IN_QUOTES})" "({IN_QUOTES})"?)?(.*)$'  # a server may cut the agent short
_REQUEST = "^(?:([A-Z]+) )?(.*?)(?: ([A-Z]+/[0-9][.0-9]*))?$"
_CEF_CELL = r"([^|\\]*(?:\\.[^|\\]*)*)[|]"
_CEF_HEADER = ("vendor", "product", "version", "signature", "name", "severity")
_CEF = f"^CEF: ?[01][|]{_CEF_CELL * 6}(.*)"
_LEEF = f"^LEEF: ?[12][.]0[|]{_CEF_CELL * 4}(?:(0?[xX][0-9A-Fa-f]{{1,4}}|[^A-Za-z]?)[|])?(.*)"


def named_body(sample: LineSample, steps: Steps) -> tuple[Fields, float]:
    """The fields of a format that names its values, and the share of the texts that have it."""
    layouts = {
        f"^{JSON_OBJECT}": json_fields,
        XML_ELEMENT: xml_fields,
        _CEF: _cef_fields,
        _LEEF: _leef_fields,
        f"^(?:[^ ]+ )?{_PLAIN_ACCESS}": _access_fields,
    }
    for pattern, fields_of in layouts.items():
        if (fitting := share(sample.texts(steps), pattern)) > MOST:
            return fields_of(sample, steps), fitting
    return {}, 0


def message_fields(sample: LineSample, steps: Steps) -> Fields:
    """The fields of the text after a header. It is a field itself unless the others say it all."""
    message = {"message": sample.field(steps)}
    fields, fitting = named_body(sample, steps)
    if fields:
        return fields if fitting == 1 else merged(message, fields)
    is_record = share_of_records(sample.texts(steps).to_list()) > MOST
    pairs = pair_fields(sample, steps, 0 if is_record else RARE, is_record=is_record)
    if pairs and say_it_all(sample, steps, pairs):
        message = {}
    return merged(message, pairs, loose_fields(sample, steps, pairs))


def record_fields(sample: LineSample) -> Fields:
    """The fields of lines that are key=value pairs with no header."""
    if share_of_records(sample.texts().to_list(), after_words=True) <= MOST:
        return {}
    steps = (Step("^([^=]+=.*)"),)
    pairs = pair_fields(sample, steps, is_record=True)
    if say_it_all(sample, steps, pairs):
        return merged(pairs)
    return merged(pairs, {"message": sample.field(steps)})


def _cef_fields(sample: LineSample, steps: Steps) -> Fields:
    pairs = cef_fields(sample, (*steps, Step(_CEF, 7)))
    return merged(_header(sample, steps, _CEF, _CEF_HEADER), _time_in(sample, pairs, "rt"), pairs)


def _leef_fields(sample: LineSample, steps: Steps) -> Fields:
    """Version 2 may name its delimiter, as itself or by its code. Some writers use spaces."""
    attributes = (*steps, Step(_LEEF, 6))
    named = max(sample.texts((*steps, Step(_LEEF, 5))).mode(), default="")
    delimiter = re.sub("^0?[xX](.+)", lambda code: chr(int(code[1], 16)), named) or "\t"
    if sample.texts(attributes).str.contains(delimiter, literal=True).any():
        pairs = delimited_fields(sample, attributes, delimiter)
    else:
        pairs = pair_fields(sample, attributes, is_record=True)
    header = _header(sample, steps, _LEEF, _CEF_HEADER[:4])
    return merged(header, _time_in(sample, pairs, "devTime"), pairs)


def _header(sample: LineSample, steps: Steps, pattern: str, names: tuple[str, ...]) -> Fields:
    fields = {}
    for group, name in enumerate(names, 1):
        define = sample.guessed if name == "severity" else sample.field
        fields[name] = define((*steps, Step(pattern, group)), encoding=Escaping.CEF)
    return fields


def _time_in(sample: LineSample, pairs: Fields, key: str) -> Fields:
    """The event's time, under the key that its format lays down: written out, or a Unix time."""
    if key not in pairs:
        return {}
    if pairs[key].kind == "number":
        return {"time": sample.time(extract_of(pairs[key]).steps, UNIX)}
    return {"time": pairs[key]} if pairs[key].kind == "time" else {}


def _access_fields(sample: LineSample, steps: Steps) -> Fields:
    """Each character has one way through the first pattern, which makes it quick. The request
    and the line's end repeat, so the patterns for those run on far fewer texts."""

    def groups(within: Steps, pattern: str, names: list[str]) -> dict[str, Steps]:
        return {name: (*within, Step(pattern, group)) for group, name in enumerate(names, 1)}

    has_site = share(sample.texts(steps), f"^{_PLAIN_ACCESS}") <= MOST
    at = groups(steps, f"^{'([^ ]+) ' * has_site}{_ACCESS}", ["site"] * has_site + _ACCESS_GROUPS)
    at |= groups(at["user"], "(.*) $", ["user"])
    at |= groups(at.pop("request"), _REQUEST, ["method", "path", "protocol"])
    at |= groups(at.pop("end"), _COMBINED, ["referrer", "agent", "extras"])
    fields = {"time": sample.time(at.pop("time"), DAY_MONTH_NAME)}
    # What a server was told to add to its lines: values by their place, and then pairs.
    extras = at.pop("extras")
    before_pairs = (*extras, Step(f'^((?: +(?:"{IN_QUOTES}"|[^ "=]+))*)(?: +{KEY}=.*| *)$'))
    added = merged(placed_values(sample, before_pairs, "extra"), pair_fields(sample, extras, RARE))
    for name, field in at.items():
        if len(sample.texts(field)):
            fields[name] = sample.field(field, "number" if name in ("status", "bytes") else "text")
    return merged(fields, added)
