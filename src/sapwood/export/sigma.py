"""Rules as Sigma's YAML."""

from typing import Any

import yaml

from sapwood.base.words import UNPRINTABLE
from sapwood.export.backends import sigma_fault
from sapwood.export.cautions import Export, Numbered, refuse_faults
from sapwood.export.siem_notes import NAME_THE_RULE, sigma_notes
from sapwood.export.sigma_documents import NOISY_RULE, LogSource, document_groups


def export_sigma(rules: Numbered, logsource: LogSource, *, allow: bool = False) -> Export:
    """One YAML document for each rule, after any that it refers to; or one filter, to `allow`."""
    refuse_faults(rules, "sigma", sigma_fault)
    groups = document_groups(list(rules.values()), logsource, "sigma", allow=allow)
    each = [document for group in groups for document in group]
    text = yaml.dump_all(each, Dumper=_Dumper, sort_keys=False, width=1000)
    notes = [NAME_THE_RULE(placeholder=NOISY_RULE)] if allow and rules else []
    return Export(text, [*notes, *sigma_notes(rules)])


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, _: object) -> bool:
        return True

    def analyze_scalar(self, scalar: str) -> Any:
        # Unless escaped, U+0085 is a line break to YAML, and others act on a terminal.
        self.allow_unicode = not UNPRINTABLE.search(scalar)
        return super().analyze_scalar(scalar)
