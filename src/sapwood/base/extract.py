"""The definition of a field: a column that is taken out of the text of another."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Extract:
    column: str
    pattern: str  # its one group is the field
