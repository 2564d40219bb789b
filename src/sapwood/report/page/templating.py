"""The HTML templates. Everything put into them is escaped."""

import re
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from jinja2 import Environment
    from markupsafe import Markup


@cache
def _environment() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    loader = PackageLoader("sapwood.report.page")
    environment = Environment(
        loader=loader,
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["breakable"] = _breakable
    return environment


def _breakable(label: str) -> "Markup":
    """A label that may wrap between the words of a path or a name, and so not inside one."""
    from markupsafe import Markup

    return Markup("<wbr>").join(re.split(r"(?<=[_/\\(.])(?=[^\W\d])|(?<=[a-z])(?=[A-Z])", label))


def render(template: str, **values: object) -> str:
    return _environment().get_template(template).render(values)
