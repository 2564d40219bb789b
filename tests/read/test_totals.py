import warnings

import pytest

import sapwood
from sapwood import Condition, InputError, Rule

HEADER = "user,team,logins,bytes\n"
BODY = "".join(f"u{n},ops,{n + 1},{100 + n}\n" for n in range(9))
ANY_ROW = Rule([Condition("user", "is present")])


@pytest.mark.parametrize(
    ("foot", "rows"),
    [
        ("Max,ops,9,\n", 10),
        ("Max,,9,101\n", 10),
        ("Max,,,\n", 10),
        ("Max Power,,9,108\n", 10),
        ("Min,ops,1,104\nMax,ops,9,103\n", 11),
        ("Max,,9,108\n", 9),
        ("Min,,1,100\nMax,,9,108\n", 9),
    ],
)
def test_a_user_named_max_is_no_total(saved, foot, rows):
    with warnings.catch_warnings(action="ignore"):
        assert len(ANY_ROW.matches(saved(HEADER + BODY + foot))) == rows


def test_a_sparse_arff_has_the_limit_of_a_sparse_matrix(saved):
    attributes = "".join(f"@attribute a{n} numeric\n" for n in range(15_000))
    path = saved(f"@relation r\n{attributes}@data\n" + "{0 1}\n" * 15_000, "a.arff")
    with pytest.raises(InputError, match="225,000,000 cells; the limit is"):
        sapwood.explain(path)
