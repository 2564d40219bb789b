"""The test `consists of`: a text is letters and digits, with only listed separators between them.

A separator is a whole run of other characters, so "-" does not let "--" through, nor do "." and
"/" let "../" through. A text may end in a separator, and begins with one only where that is said.
"""

import re
from dataclasses import dataclass
from typing import Any

import polars as pl

from sapwood.base.errors import InputError
from sapwood.base.options import as_tuple
from sapwood.base.table import Kind
from sapwood.base.words import listing
from sapwood.rules.quoting import quoted
from sapwood.rules.terms import Term
from sapwood.rules.tests import Test
from sapwood.rules.tree import Predicate, Value

# As ranges for a pattern's brackets. Engines differ on which characters are letters, so they are
# listed: Latin with accents, Greek, Cyrillic, Hebrew, Arabic, Indic, Thai, kana, Han and Hangul.
CHARACTER_CLASSES = {
    "letters": "A-Za-z",
    "digits": "0-9",
    "non-ASCII letters": (
        "\u00aa\u00ba\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u024f\u0388-\u052f\u05d0-\u05ea\u0620-\u064a"
        "\u0900-\u0e7f\u1e00-\u1eff\u3041-\u30ff\u4e00-\u9fff\uac00-\ud7a3"
    ),
}
SEPARATOR_FIRST = "separator first"
SEPARATOR = f"[^{''.join(CHARACTER_CLASSES.values())}]+"


@dataclass(frozen=True)
class ConsistsOf(Predicate):
    classes: tuple[str, ...]  # names in CHARACTER_CLASSES
    separators: tuple[str, ...]  # the longest first
    separator_first: bool

    @property
    def ranges(self) -> str:
        """What goes between the brackets of a pattern or a GLOB, for the letters and digits."""
        return "".join(CHARACTER_CLASSES[name] for name in self.classes)

    @property
    def pattern(self) -> str:
        """For the whole text. Rust, RE2, PostgreSQL, Java and PCRE read it alike."""
        word = f"[{self.ranges}]+"
        if not self.separators:
            return word
        escaped = (re.sub(r"[\\^$.|?*+()\[\]{}]", r"\\\g<0>", run) for run in self.separators)
        separator = f"(?:{'|'.join(escaped)})"
        words = f"{word}(?:{separator}{word})*{separator}?"
        return f"{separator}?{words}" if self.separator_first else words

    def holds(self, texts: pl.Series) -> pl.Series:
        """Null where the text is."""
        return texts.str.contains(f"^{self.pattern}$")


class Composition(Test):
    ops = ("consists of",)

    def checked(self, value: Any) -> Any:
        items, words = as_tuple(value), [*CHARACTER_CLASSES, SEPARATOR_FIRST]
        separators = [item for item in items if item not in words]
        if not any(name in items for name in CHARACTER_CLASSES) or not all(
            isinstance(run, str) and re.fullmatch(SEPARATOR, run) and "\0" not in run
            for run in separators
        ):
            raise InputError(
                f"{self.op!r} takes one or more of {listing(map(repr, CHARACTER_CLASSES))}, any "
                f"separators such as ', ', and perhaps {SEPARATOR_FIRST!r}; got {value!r}."
            )
        return (*(word for word in words if word in items), *sorted(set(separators)))

    def accepts(self, kind: Kind, value: Any) -> bool:  # noqa: ARG002
        return kind == "text"

    def text(self, term: Term, value: Any) -> str:  # noqa: ARG002
        test = self.lower(Value(), value)
        if not test.separators:
            return f"{self.op} {listing(test.classes)}"
        shown = ", ".join(map(quoted, sorted(test.separators)))
        verb = "led or separated" if test.separator_first else "separated"
        return f"{self.op} {listing(test.classes)} {verb} by {{{shown}}}"

    def lower(self, tested: Value, value: Any) -> ConsistsOf:
        runs = [item for item in value if item not in (*CHARACTER_CLASSES, SEPARATOR_FIRST)]
        classes = tuple(item for item in value if item in CHARACTER_CLASSES)
        longest_first = tuple(sorted(runs, key=len, reverse=True))
        return ConsistsOf(tested, classes, longest_first, SEPARATOR_FIRST in value)
