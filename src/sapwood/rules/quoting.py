"""When a name or a value may stand bare in a rule, and how it is quoted where it may not.

The printer and the parser share these patterns, so what one writes the other reads.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from sapwood.base.extract import MONTHS
from sapwood.base.words import UNPRINTABLE, exact, printable


def _words(barred: str, stops: str) -> str:
    """Give the pattern for words that have no `barred` character, up to a word in `stops`."""
    character = rf"""[^\s"'`(){{}},<>=…\u2018-\u201f{barred}]"""
    return rf"(?!#){character}+(?: +(?!#|(?i:{stops})(?!{character})){character}+)*"


_JOINTS = r"and|or|per|&&?|\|\|?"
_KEYWORDS = (
    f"{_JOINTS}|not|in|is|where|like|between|contains|(?:starts|ends) +with|consists +of|"
    "separated +by"
)
_MONTH = "|".join(MONTHS[at : at + 3].title() for at in range(0, len(MONTHS), 3))

# Within a word, as in `c-ip`, a hyphen is part of the name. Before a word it is a minus sign.
NAME = rf"(?![-+]|(?i:{_KEYWORDS})(?![\w.-]))" + _words("!*/×÷−", rf"{_KEYWORDS}|[-+]\S*")
VALUE = _words(r"\[\]", _JOINTS)
QUOTED = r"""e"(?:[^"\\]|\\.)*"|"(?:[^"]|"")*"|'(?:[^']|'')*'|`(?:[^`]|``)*`"""
_LIMIT_START = rf"[-+−]?\.?[0-9]|(?:{_MONTH}) [0-9]"
# A limit comes before its column only if no number follows the sign: `5xx > 3` is about a column.
LOW = rf"(?={_LIMIT_START}){VALUE}(?=\s*[<>]=?\s*[^-+−.0-9\s=>])"

_AMOUNT = re.compile(
    r"([-+−]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)"
    r" *((?:[KMG] )?(?:[^\W\d_]|[°℃])[^\s\d]*)?"
)
_ESCAPE = re.compile(r"\\(x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|.)")
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t"}


@dataclass(frozen=True)
class Amount:
    """A number as it is written, perhaps with a unit."""

    text: str
    number: int | float
    unit: str

    def __str__(self) -> str:
        return self.text


def as_amount(text: str) -> Amount | None:
    """
    >>> as_amount("1.50 ms"), as_amount("10.0.0.1")
    (Amount(text='1.50 ms', number=1.5, unit='ms'), None)
    """
    found = _AMOUNT.fullmatch(text)
    if not found:
        return None
    digits = found[1].replace("−", "-")
    is_whole = re.fullmatch("[-+]?[0-9]{1,400}", digits)
    return Amount(text, int(digits) if is_whole else float(digits), found[2] or "")


@lru_cache(maxsize=4096)  # every reason names its columns again
def name_text(name: str) -> str:
    """Write a column's name, in quotes if it would otherwise read as something else.

    >>> name_text("Torque [Nm]"), name_text("Bytes/s"), name_text("time in queue")
    ('Torque [Nm]', '"Bytes/s"', '"time in queue"')
    """
    is_like_a_limit = re.match(f"(?i:fixed +)?(?:{_LIMIT_START})", name)
    is_bare = re.fullmatch(NAME, name) and not is_like_a_limit and not UNPRINTABLE.search(name)
    return name if is_bare else quoted(name)


def needs_quotes(text: str) -> bool:
    """Test whether a bare text would end too soon, or read as a number or a boolean."""
    is_bare = re.fullmatch(VALUE, text) and not UNPRINTABLE.search(text)
    return not is_bare or as_amount(text) is not None or text.lower() in ("true", "false")


def quoted(value: object, mark: str = "") -> str:
    r"""Put a text in quotes, with no escapes, so that a Windows path reads as it was written.

    Only a text with control codes has escapes, and an `e` before it says so.

    >>> print(quoted("C:\\new"), quoted("two\nlines"))
    "C:\new" e"two\nlines"
    """
    if not isinstance(value, str):
        return exact(value)
    if UNPRINTABLE.search(value):
        escaped = value.replace("\\", "\\\\").replace('"', '\\"')
        return f'e"{printable(escaped)}"'
    mark = mark or quote_mark([value])
    return mark + value.replace(mark, mark * 2) + mark


def quote_mark(values: Iterable[object]) -> str:
    text = "".join(map(str, values))
    return "'" if '"' in text and "'" not in text else '"'


def unquoted(token: str) -> str:
    """Undo `quoted`."""
    if token.startswith("e"):
        return _ESCAPE.sub(_unescaped, token[2:-1])
    mark = token[0]
    return token[1:-1].replace(mark * 2, mark)


def _unescaped(found: re.Match[str]) -> str:
    code = found[1]
    return chr(int(code[1:], 16)) if len(code) > 1 else _ESCAPED.get(code, code)
