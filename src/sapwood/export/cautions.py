"""How an export says that it cannot keep a rule's meaning."""

import warnings
from collections.abc import Callable, Iterable, Sequence

from sapwood.base.errors import DataWarning, InputError
from sapwood.base.notes import Note
from sapwood.base.words import option
from sapwood.expr.condition import Condition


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
    for note in notes:
        warnings.warn(str(note), DataWarning, stacklevel=4)  # past the export and its method
