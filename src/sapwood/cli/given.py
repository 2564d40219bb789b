"""The rules that a command is given: in a file, with --rule, or both."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from sapwood.base.errors import InputError
from sapwood.rules import rules_text
from sapwood.rules.language import parse_rule
from sapwood.rules.rule import PlainRule
from sapwood.rules.rule_set import PlainRuleSet


class GivenRules(NamedTuple):
    path: Path | None
    texts: Sequence[str]

    def read(self) -> PlainRuleSet:
        if self.path is None and not self.texts:
            raise InputError("Give a rules file, or a rule with --rule.")
        saved = rules_text.load(self.path) if self.path else PlainRuleSet(())
        if not self.texts:
            return saved
        typed = [PlainRule(parse_rule(text, "--rule")) for text in self.texts]
        return replace(
            saved, rules=[*saved.rules, *typed], held_out=None, together=None, tally=None
        )


def rules_and_file(
    first: str | None, second: str | None, texts: Sequence[str] | None
) -> tuple[GivenRules, str]:
    """Sort out `RULES FILE`. With --rule, a lone argument is the file."""
    if first is not None and second is not None:
        return GivenRules(Path(first), texts or ()), second
    if first is None or not texts:
        raise InputError("Give a rules file and the data, or a rule with --rule and the data.")
    return GivenRules(None, texts), first
