"""What a column can be taken for, and why one can be left out, in the words that users see."""

from enum import StrEnum


class Role(StrEnum):
    NUMBER = "number"
    CATEGORY = "category"
    TIME = "time"
    TEXT = "text"
    ADDRESS = "address"
    LIST = "list"
    # The call uses these for something else, so no rule names them.
    LABEL = "label"
    SCORE = "score"
    FLAG = "flag"
    WEIGHT = "weight"
    ID = "id"
    CHECK = "check"
    GROUP = "group"
    IGNORED = "ignored"


class Flaw(StrEnum):
    UNUSABLE = "left out: neither numbers, text nor times"
    EMPTY = "left out: empty"
    CONSTANT = "left out: constant"
    SAVED_INDEX = "left out: a saved index"
    ROW_NUMBERS = "left out: row numbers or identifiers"
    UNIQUE_IDENTIFIERS = "left out: unique identifiers"
    IDENTIFIERS = "left out: identifiers"
    SECOND_CLOCK = "left out: another measure of time"

    @property
    def cause(self) -> str:
        return self.removeprefix("left out: ")
