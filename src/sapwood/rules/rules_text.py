"""Rules as text, one on each line, and the choice between that and JSON."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from sapwood.base.errors import InputError
from sapwood.base.output import to_json
from sapwood.base.words import anomalies, counted, printable
from sapwood.read.files import explaining_os_errors
from sapwood.rules import file_reading, rules_file
from sapwood.rules.language import parse_rule
from sapwood.rules.rule import PlainRule
from sapwood.rules.rule_set import Origin, PlainRuleSet
from sapwood.rules.settling import Columns

_HEADING = "# Sapwood rules, one on each line. A row matches the set if it matches any line."
# These two comments are read too. Without the first, an export would alert on what it should drop.
_ALLOW_LIST = "# allow-list"
_RECORD = "# record: "


def load(path: Path) -> PlainRuleSet:
    """Read a rules file in either form. Earlier releases saved JSON under any name."""
    path = path.expanduser()
    content = _content_of(path)
    if path.suffix.lower() != ".txt" or re.match(rb"(\xef\xbb\xbf)?\s*\{", content):
        return file_reading.read(content, path.name)
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path.name} is not UTF-8 text. Save it as UTF-8.") from None
    typed = parse_lines(text, f"{path.name}, ")
    named = re.search(rf"(?m)^{_RECORD}(.*\S)", text)
    record = path.parent / Path(named[1]).name if named else None
    if record is None or not record.is_file():
        return typed
    return _with_record(typed, file_reading.read(_content_of(record), record.name))


def _content_of(path: Path) -> bytes:
    with explaining_os_errors(path):
        return path.read_bytes()


def parse_lines(text: str, source: str = "") -> PlainRuleSet:
    """Read a rule from each line that is no comment. `source` comes before a line's number."""
    lines = re.split(r"\r\n?|\n", text)
    rules = [
        PlainRule(parse_rule(line, f"{source}line {number}"))
        for number, line in enumerate(lines, 1)
        if line.strip() and not line.strip().startswith("#")
    ]
    return PlainRuleSet(rules, Origin(is_allow_list=_ALLOW_LIST in map(str.strip, lines)))


def _with_record(typed: PlainRuleSet, record: PlainRuleSet) -> PlainRuleSet:
    """Take each unchanged line's rule from the record, and read the others' columns as it does."""
    recorded = {str(PlainRule(parse_rule(str(rule)))): rule for rule in record.rules}
    known, rules = Columns.of_rules(record.rules), []
    for rule in typed.rules:
        conditions = (known.settled(c) if known.know(c) else c for c in rule.conditions)
        rules.append(recorded.get(str(rule)) or PlainRule(conditions))
    is_allow_list = typed.origin.is_allow_list or record.origin.is_allow_list
    origin = replace(record.origin, is_allow_list=is_allow_list)
    if rules == list(record.rules):
        return replace(record, origin=origin)
    return PlainRuleSet(rules, origin, mean_scores=record.mean_scores)


def writers(saved: PlainRuleSet, record: Path, text: Path) -> dict[Path, Callable[[Path], object]]:
    """Give what writes the complete record, and the text that names it."""
    return {
        path: partial(
            Path.write_text, data=contents_for(path, saved, record.name), encoding="utf-8"
        )
        for path in (record, text)
    }


def contents_for(path: Path, saved: PlainRuleSet, record: str | None = None) -> str:
    """Write the form that the file's name calls for. `record` names the JSON beside a text."""
    if path.suffix.lower() != ".txt":
        return to_json(rules_file.write(saved))
    lines = [_HEADING]
    if saved.origin.is_allow_list:
        lines.append(_ALLOW_LIST)
    if record:
        lines.append(f"{_RECORD}{record}")
    for rule in saved.rules:
        lines += ["", *(printable(f"# {comment}") for comment in _comments(rule)), str(rule)]
    return "\n".join(lines) + "\n"


def _comments(rule: PlainRule) -> Iterator[str]:
    if stats := rule.stats:
        normal = counted(stats.matched - stats.anomalies, "normal row")
        yield f"As saved, it matched {anomalies(stats.anomalies)} and {normal}."
    yield from (f"Caution: {caution}." for caution in rule.cautions)
