"""What comes before a line's message: a time and a level, or syslog's header."""

from dataclasses import replace
from datetime import timedelta

import polars as pl

from sapwood.base.extract import IN_QUOTES, Escaping, Quantity, Step
from sapwood.derive.fields.bodies import EVENT_FORMAT, message_fields
from sapwood.derive.fields.loose import header_values
from sapwood.derive.fields.pairs import pair_fields
from sapwood.derive.fields.sample import (
    MOST,
    USUALLY,
    Fields,
    LineSample,
    Steps,
    as_column,
    merged,
    share,
)
from sapwood.read.spelling.stamps import (
    GLOG,
    ISO,
    SYSLOG,
    TIME_OF_DAY,
    UNIX,
    WRITTEN_OUT,
    StampForm,
)

_LEVELS = (
    "TRACE|DEBUG|VERBOSE|INFO|INFORMATION|NOTICE|NOTE|WARN|WARNING|ERROR|ERR|SEVERE|FATAL|CRITICAL|"
    "CRIT|ALERT|EMERG|EMERGENCY|PANIC|FAILURE|FINE|FINER|FINEST|CONFIG"
)
_CAPITALS = f"{_LEVELS}|LOG|DETAIL|HINT|STATEMENT|VRB|TRC|DBG|INF|WRN|FTL|DEBU|ERRO|FATA"
_LEVEL_STYLES = (_CAPITALS, f"{_LEVELS.title()}|System", _LEVELS.lower(), "[VDIWEF]")
_ANY_LEVEL = "|".join(_LEVEL_STYLES[:3])
_OPENING = r"[ \t\[(<|,:]"
_CLOSING = r'[ \t\])>|,:/"]'
_COLOUR = r"(?:\x1b\[[0-9;]*m)?"
_BEFORE_STAMP = r'[ \t\[(>|,="]'
_WORDS_BEFORE_LEVEL = 4
_PRIORITY = "^<([0-9]{1,3})>"
_ELEMENT = rf'\[[^\]"]*(?:"{IN_QUOTES}"[^\]"]*)*\]'
_RFC_5424 = f"^(?:<([0-9]{{1,3}})>)?1 {'([^ ]+) ' * 5}(-|(?:{_ELEMENT})+)(?: \ufeff?(.*))?$"
_HOST = "[A-Za-z0-9][-A-Za-z0-9._:/@]*"
_PROGRAM = "[-A-Za-z0-9._/()@%]+"
_PID = r"(?:\[([0-9]+)\](?: [(][^ ]*[)])?)?"
_TAGGED = f"^{_HOST} +{_PROGRAM}{_PID}:(?: |$)"
_RFC_3164 = f"^({_HOST}) +(?:({_PROGRAM}(?: {_PROGRAM}){{0,2}}){_PID}:(?: +|$))?(.*)$"
_RELAYED = f"^(?:({_HOST}) +)?({EVENT_FORMAT}.*)$"
_GLOG = rf"^([IWEF])({GLOG.pattern}) +[0-9]+ ([^ \]]+)\] (.*)$"
_SENTENCE_OR_COMMAND = r"^(?:[A-Za-z']+ +[^ ]|[^ ]+(?: [^ ]+)* (?:--?|/)[A-Za-z])"
_JUDGED_LINES = 300
_LONGEST_LOG = timedelta(days=5 * 365)


def header_fields(sample: LineSample) -> Fields:
    """The fields of lines that have a time or a level, and then a message."""
    texts = sample.texts()
    if share(texts, _RFC_5424) > MOST:
        return _rfc_5424_fields(sample)
    if share(texts, _GLOG) > MOST:
        level, time, source, message = ((Step(_GLOG, group),) for group in (1, 2, 3, 4))
        fields = {"time": sample.time(time, GLOG), "level": sample.field(level)}
        return merged(fields, {"source": sample.field(source)}, message_fields(sample, message))
    if forms := stamp_forms(texts):
        return _timed_fields(sample, forms)
    if share(texts, rf"^\[?{TIME_OF_DAY.pattern}[\] |]") > MOST > share(texts, "(?i):[0-9]+ [AP]M"):
        return _timed_fields(sample, [TIME_OF_DAY])
    leveled = rf"^\[? ?({_CAPITALS}){_CLOSING}+(?:- +)?([^ ].*)$"
    if share(texts, leveled) > USUALLY:
        fields = {"level": sample.field((Step(leveled, 1),))}
        return merged(fields, message_fields(sample, (Step(leveled, 2),)))
    return {}


def around_stamp(*forms: StampForm) -> str:
    """Its groups are what comes before a line's first time, that time, and what follows it."""
    stamp = "|".join(form.pattern for form in forms)
    time = f"{_COLOUR}({stamp}){_COLOUR}"
    return rf'^((?:[^\n]*?{_BEFORE_STAMP})??){time}(?:[ \t\])|,:;"]+(?:- +)?(.*))?$'


def stamp_forms(texts: pl.Series) -> list[StampForm]:
    """The forms that best fit the first time in most lines. A Unix time is the last resort."""
    heads = texts.gather_every(len(texts) // _JUDGED_LINES + 1).str.head(300)
    ranks = {}
    for form in (*WRITTEN_OUT, UNIX):
        if share(heads, form.pattern) > MOST:  # far quicker than finding groups
            found = heads.str.extract_groups(f"(?s){around_stamp(form)}").struct.unnest()
            lengths = found.select(pl.nth(0, 1).str.len_chars()).drop_nulls()
            if lengths.height > MOST * len(heads) and (form != UNIX or _lie_close(found[:, 1])):
                start, length = lengths.median().row(0)
                fitting = texts.str.contains(f"(?s){around_stamp(form)}").sum()
                ranks[form] = (form == UNIX, start, -length, -fitting)
    return [form for form in ranks if ranks[form] == min(ranks.values())]


def _lie_close(unix_times: pl.Series) -> bool:
    """Other numbers of ten digits, such as those of telephones, would span decades."""
    seconds = unix_times.drop_nulls().str.head(10).cast(pl.Int64).sort()
    strays = len(seconds) // 10
    return bool(seconds[-1 - strays] - seconds[strays] < _LONGEST_LOG.total_seconds())


def _timed_fields(sample: LineSample, forms: list[StampForm]) -> Fields:
    before: Steps
    message: Steps
    before, time, after = ((Step(around_stamp(*forms), group),) for group in (1, 2, 3))
    openings, rests = sample.texts(before), sample.texts(after)
    if not len(rests) or share(rests, "[A-Za-z]") * len(rests) <= MOST * len(openings):
        return {}
    if forms == [TIME_OF_DAY]:  # with no day, the lines of two days have no order
        fields = {"hour": sample.field((*time, Step("^([0-9]+)")), "number")}
    else:
        fields = {"time": sample.time(time, *forms)}
    values: Fields = {}
    is_syslog = (share(rests, _TAGGED) > MOST or forms == [SYSLOG]) and share(
        rests, f"^(?:[^ ]+ +)?(?:{_ANY_LEVEL})[ :]"
    ) < MOST
    if share(rests, _RELAYED) > MOST:  # or `CEF:` would be taken for a program
        host, message = ((*after, Step(_RELAYED, group)) for group in (1, 2))
        fields |= _present(sample, host=host)
    elif is_syslog and share(rests, _RFC_3164) > MOST:
        host, program, pid, message = ((*after, Step(_RFC_3164, group)) for group in (1, 2, 3, 4))
        fields["host"] = sample.field(host)
        fields |= _present(sample, program=program, pid=pid)
        if level := _level_step(sample.texts(message), _LEVEL_STYLES[:3], words=2):
            fields["level"] = sample.field((*message, replace(level, group=2)))
    elif level := _level_step(openings, _LEVEL_STYLES[:3], words=_WORDS_BEFORE_LEVEL):
        fields["level"], message = sample.field((*before, replace(level, group=2))), after
        before = (*before, replace(level, group=1))
    elif level := _level_step(rests, _LEVEL_STYLES, words=_WORDS_BEFORE_LEVEL):
        source, named, message = ((*after, replace(level, group=group)) for group in (1, 2, 3))
        fields["level"] = sample.field(named)
        fields |= _worded(sample, "source", source)
        values = header_values(sample, source, "source")
    elif share(openings, _SENTENCE_OR_COMMAND) > MOST:
        return {}
    else:
        message = after
    if share(openings, _PRIORITY) > MOST:
        priority = _priority_fields(sample, (Step(around_stamp(*forms)), Step(_PRIORITY)))
    else:
        priority = _worded(sample, "prefix", before) | header_values(sample, before, "prefix")
    body = message_fields(sample, message)
    return merged(fields, body, priority, values)


def _level_step(texts: pl.Series, styles: tuple[str, ...], words: int) -> Step | None:
    """Its groups are what comes before the level, the level, and what follows it."""
    for style in styles:
        level = f"{_COLOUR}({style}){_COLOUR}"
        pattern = rf"^((?:[^\n]*?{_OPENING})??){level}(?:{_CLOSING}+(?:- +)?(.*))?$"
        openings = texts.str.extract(f"(?s){pattern}").drop_nulls()
        outside_brackets = openings.str.replace_all(r"\[[^\]]*\]", "_")
        early = (outside_brackets.str.count_matches("[^ \t|]*[A-Za-z0-9][^ \t|]*") <= words).sum()
        if early > USUALLY * len(texts):
            return Step(pattern)
    return None


def _worded(sample: LineSample, name: str, steps: Steps) -> Fields:
    """A part of a header that has no name, if there is more to it than numbers and brackets."""
    trimmed = (*steps, Step("([A-Za-z0-9](?:.*[A-Za-z0-9])?)"))
    return {name: sample.field(trimmed)} if share(sample.texts(steps), "[A-Za-z]") > MOST else {}


def _present(sample: LineSample, **steps: Steps) -> Fields:
    return {
        name: sample.guessed(at) for name, at in steps.items() if share(sample.texts(at), "[^-]")
    }


def _priority_fields(sample: LineSample, steps: Steps) -> Fields:
    return {
        part.value: as_column("number", replace(sample.extract(steps), quantity=part))
        for part in (Quantity.FACILITY, Quantity.SEVERITY)
        if len(sample.texts(steps))
    }


def _rfc_5424_fields(sample: LineSample) -> Fields:
    priority, time, host, program, pid, kind, data, message = (
        (Step(_RFC_5424, group),) for group in range(1, 9)
    )
    fields = {"time": sample.time(time, ISO)} if share(sample.texts(time), ISO.pattern) else {}
    fields |= _present(sample, host=host, program=program, pid=pid, msgid=kind)
    body = message_fields(sample, message) if len(sample.texts(message)) else {}
    parameters = pair_fields(sample, data, encoding=Escaping.PARAMETER)
    return merged(fields, body, _priority_fields(sample, priority), parameters)
