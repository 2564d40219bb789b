import pytest

from sapwood import InputError
from sapwood.base.output import replacing, write_text


def test_a_failed_write_leaves_the_old_file_and_no_draft(tmp_path):
    def fail_halfway():
        with replacing(target) as draft:
            draft.write_text("half")
            raise KeyboardInterrupt

    write_text(target := tmp_path / "rules.json", "old")
    with pytest.raises(KeyboardInterrupt):
        fail_halfway()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_place_that_cannot_be_written_is_named(tmp_path):
    write_text(tmp_path / "file", "")
    for target in (tmp_path, tmp_path / "file" / "below"):
        with pytest.raises(InputError, match="Cannot write"):
            write_text(target, "")
