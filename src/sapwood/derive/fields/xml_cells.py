"""Fields of an XML element, such as a Windows event."""

import re
from collections.abc import Iterator

from sapwood.base.extract import Escaping, Step
from sapwood.derive.fields.sample import Fields, LineSample, Steps, merged

_NAME = "[A-Za-z_][-A-Za-z0-9_:]*"
XML_ELEMENT = f"^[ \t\r\n]*(<[?]?{_NAME}[ >].*</{_NAME}>)[ \t\r\n]*$"
_TAG = re.compile(f"<({_NAME})( [^<>]*)?>(?=([^<]*)(</)?)")
_ATTRIBUTE = re.compile(f""" ({_NAME})=["']([^"']*)""")


def xml_fields(sample: LineSample, steps: Steps) -> Fields:
    """A field for the text of each element, and one for each attribute."""
    whole = (*steps, Step(XML_ELEMENT))
    return merged(
        *(
            {name: sample.guessed((*whole, Step(pattern)), Escaping.XML)}
            for name, pattern in sample.commonest(whole, _values_in)
        )
    )


def _values_in(element: str) -> Iterator[tuple[str, str]]:
    """The name of each value, and the pattern that finds it. `<Data Name="X">` is named X."""
    for tag, written, text, closing in _TAG.findall(element):
        attributes = dict(_ATTRIBUTE.findall(written))
        opening, has_text = f"<{tag}(?: [^<>]*)?", closing and text.strip()
        if closing and re.fullmatch("[-A-Za-z0-9_ ]+", name := attributes.get("Name", "")):
            if has_text:
                yield name, f"""{opening} Name=["']{name}["'][^<>]*>([^<]*)</"""
            continue
        if has_text:
            yield tag, f"{opening}>([^<]*)</"
        for key, value in attributes.items():
            is_own_name = key == "Name" and tag == "Data"  # of a value that is empty here
            if value and not is_own_name and not key.startswith("xmlns"):
                yield f"{tag}.{key}", f"""{opening} {key}=["']([^"']*)["']"""
