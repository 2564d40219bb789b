import pytest

from sapwood.base.words import listing, percent, printable, rounded


@pytest.mark.parametrize(
    ("share", "text"),
    [(0, "0%"), (1e-6, "<0.1%"), (0.004, "0.4%"), (0.5, "50%"), (0.99999, "99.9%"), (1, "100%")],
)
def test_a_share_never_rounds_to_all_or_none(share, text):
    assert percent(share) == text


def test_close_values_get_the_digits_that_tell_them_apart():
    assert rounded(3.14159, 2.5) == ["3.142", "2.5"]
    assert rounded(3.14159, 3.14161) == ["3.14159", "3.14161"]


def test_a_long_list_counts_the_rest():
    assert listing("abcde", most=3) == "a, b and 3 more"


def test_control_codes_are_spelled_out():
    assert printable("é\x1b[2J\u202e\n") == r"é\x1b[2J\u202e\n"
