"""A limit of the normal rows in few digits, rounded so that the sentence stays true."""

import math
from collections.abc import Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from typing import Any

from sapwood.base.words import exact
from sapwood.rules.condition import Condition

BOUNDS = (">", ">=", "<", "<=")

_DIGITS = range(4, 16)


def limit_text(value: Any, conditions: Sequence[Condition], *, up: bool) -> str:
    """Round away from the rows that the value limits, but never as far as a bound of the rule.

    >>> limit_text(26.004, [], up=True), limit_text(26.004, [Condition("x", ">", 26.01)], up=True)
    ('26.01', '26.004')
    """
    if not isinstance(value, float) or not math.isfinite(value):
        return exact(value)
    bounds = [condition.value for condition in conditions if condition.op in BOUNDS]
    written = Decimal(f"{value:.15g}")  # 0.1 + 0.2 is not to become 0.3001
    for digits in _DIGITS:
        kept = max(digits, written.adjusted() + 1) if abs(value) < 1e15 else digits
        short = float(Context(kept, ROUND_CEILING if up else ROUND_FLOOR).plus(written))
        if not any(min(value, short) <= bound <= max(value, short) for bound in bounds):
            return exact(short)
    return exact(value)
