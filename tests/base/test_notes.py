from sapwood.base.notes import NoteTemplate, Severity, worded

STRAYS = NoteTemplate(Severity.INFO, "{columns} has {count} strays.", details=("count",))
CODE = NoteTemplate(Severity.WARNING, "{code} in {columns}.")


def test_the_gravest_come_first_and_only_like_notes_merge():
    notes = [STRAYS("a", count=1), CODE("a", code=9), STRAYS("b", count=2), CODE("b", code=-1)]
    assert worded([*notes, CODE("c", code=9), notes[0]]) == (
        "9 in 'a'. Likewise for 'c'.",
        "-1 in 'b'.",
        "'a' has 1 strays. Likewise for 'b'.",
    )
