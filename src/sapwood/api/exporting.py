"""Exports as the API gives them: the text, with what there is to say as warnings."""

from collections.abc import Sequence
from typing import Any

from sapwood.base.errors import warn_caller
from sapwood.base.notes import worded
from sapwood.export.exporting import export
from sapwood.rules.rule import PlainRule
from sapwood.rules.rule_set import Origin


def exported(rules: Sequence[PlainRule], origin: Origin, target: str, **settings: Any) -> str:
    done = export(rules, target, allow=origin.is_allow_list, taken=origin.names_taken, **settings)
    warn_caller(worded(done.notes))
    return done.text
