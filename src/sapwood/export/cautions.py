"""How an export says that it cannot keep a rule's meaning."""

from collections.abc import Callable, Iterable, Sequence

from sapwood.base.errors import InputError, warn_caller
from sapwood.base.notes import Note, worded
from sapwood.base.words import option
from sapwood.rules.condition import Condition


def refuse_faults(
    rules: Iterable[Sequence[Condition]], target: str, check: Callable[[Condition], object]
) -> None:
    """Raise one error for all the conditions on which the check raises."""
    faults = []
    for number, conditions in enumerate(rules, 1):
        for condition in conditions:
            try:
                check(condition)
            except InputError as error:
                faults.append(f"rule {number} ({condition}): {str(error).removesuffix('.')}")
    if faults:
        raise InputError(
            f"Cannot export {'; '.join(faults)}. "
            f"To find only rules that it can express, search with {option('target', target)}."
        )


def warn(notes: Iterable[Note]) -> None:
    warn_caller(worded(notes))
