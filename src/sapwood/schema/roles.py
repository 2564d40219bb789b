"""What a column can be taken for, and why, in the words that users see."""

from dataclasses import dataclass
from enum import StrEnum

from sapwood.features.feature import Numbering, Tie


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
    SPLIT = "split into fields"
    # A column may have one of these beside its role in rules.
    CLOCK = "the clock"
    KEY = "a key"
    EVENT_TYPE = "the event type"


# Rules may test a column that has one of these.
TESTED_ROLES = (Role.NUMBER, Role.CATEGORY, Role.TIME, Role.TEXT, Role.ADDRESS, Role.LIST)


class Flaw(StrEnum):
    UNUSABLE = "left out: neither numbers, text nor times"
    EMPTY = "left out: empty"
    CONSTANT = "left out: constant"
    SAVED_INDEX = "left out: a saved index"
    ROW_NUMBERS = "left out: row numbers or identifiers"
    UNIQUE_IDENTIFIERS = "left out: unique identifiers"
    IDENTIFIERS = "left out: identifiers"
    SECRETS = "left out: secrets"
    SECOND_CLOCK = "left out: another measure of time"

    @property
    def cause(self) -> str:
        return self.removeprefix("left out: ")


@dataclass(frozen=True)
class Decision:
    """What one column is taken for."""

    role: Role | Flaw
    reason: str
    overruled_by: str = ""  # an option's keyword
    tied_to: Tie | None = None
    numbering: Numbering | None = None  # of whole numbers that may be listed as well as bounded
    sentinels: tuple[float, ...] = ()  # its codes for a missing reading


def as_told(role: Role | Flaw) -> Decision:
    return Decision(role, "it was given as such")
