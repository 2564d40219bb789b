"""What a whole file shows of how it writes numbers and dates."""

from collections.abc import Collection, Iterable

from sapwood.base.errors import InputError
from sapwood.base.words import option
from sapwood.read.spelling import times
from sapwood.read.spelling.decide import Conventions
from sapwood.read.spelling.survey import MOSTLY, Survey


def conventions_shown(surveys: Collection[Survey], likely_decimal: str | None) -> Conventions:
    """What the unambiguous columns agree on."""
    amounts = [found.amounts or found for found in surveys if not found.holds_addresses]
    marks = _sole_readings(amounts, ".,")
    if likely_decimal == "." and not any(found.reads["has,"] for found in amounts):
        marks -= {","}  # 1.200.100 may as well be a version
    marks = marks or {mark for found in amounts if (mark := found.mark_implied)}
    formats = _sole_readings(surveys, times.EITHER_ORDER)
    return Conventions(*(seen.pop() if len(seen) == 1 else None for seen in (marks, formats)))


def _sole_readings(surveys: Iterable[Survey], rivals: Collection[str]) -> set[str]:
    complete = ([f for f in rivals if found.reads[f] == found.filled > 0] for found in surveys)
    return {forms[0] for forms in complete if len(forms) == 1}


def require_fit(told: Conventions, surveys: Collection[Survey]) -> None:
    """An option that every column would overrule is a mistake, and must not pass unseen."""
    if told.date_format:
        forms = (times.PATTERN, times.standard_format(told.date_format) or times.CLOCK_ONLY)
        if not any(f.reads[form] >= MOSTLY * f.filled > 0 for f in surveys for form in forms):
            raise InputError(f"{option('date_format', told.date_format)} fits no column.")
    if mark := told.decimal:
        amounts = [found.amounts or found for found in surveys]
        numeric = [f for f in amounts if f.numbers > f.filled / 2 and not f.holds_addresses]
        marked = [f for f in numeric if f.two_ways or f.reads["."] != f.reads[","]]
        if marked and all(found.reads[mark] < found.numbers for found in marked):
            raise InputError(
                f"{option('decimal', mark)} fits no column: the numbers have the other mark."
            )
