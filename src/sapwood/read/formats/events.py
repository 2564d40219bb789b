"""Windows events as XML, however Event Viewer, wevtutil or a converter breaks its lines."""

import re

from sapwood.read.formats.decode import XML_EVENTS_START, Text

_BLOCK = 2**20
_EVENT = re.compile(r"<Event[\s>].*?</Event>", re.DOTALL)
_END = "</Event>"


def is_xml_events(text: Text) -> bool:
    with text.path.open(encoding="utf-8") as stream:
        return bool(re.match(XML_EVENTS_START, stream.read(_BLOCK)))


def with_an_event_on_each_line(text: Text) -> Text:
    """An event that is cut short keeps its row."""
    rows, unfinished = text.path.with_suffix(".rows"), ""
    with text.path.open(encoding="utf-8") as source, rows.open("w", encoding="utf-8") as target:
        while block := source.read(_BLOCK):
            whole, end, unfinished = (unfinished + block).rpartition(_END)
            target.writelines(_on_one_line(event) for event in _EVENT.findall(whole + end))
        target.writelines(map(_on_one_line, re.findall(r"(?s)<Event[\s>].*", unfinished)))
    rows.replace(text.path)
    return text


def _on_one_line(event: str) -> str:
    return re.sub(r"\n\s*", " ", event) + "\n"
