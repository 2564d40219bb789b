import pytest

from sapwood import InputError
from sapwood.base.output import replacing, write_text, write_together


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


@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_a_replaced_file_keeps_its_permissions(tmp_path, mode):
    write_text(target := tmp_path / "rules.json", "old")
    target.chmod(mode)
    with replacing(target) as draft:
        assert draft.stat().st_mode & 0o777 == mode
        draft.write_text("new")
    assert target.stat().st_mode & 0o777 == mode


def test_a_failed_rename_puts_back_the_files_before_it(tmp_path):
    old, new, last = (tmp_path / name for name in ("old", "new", "last"))
    old.write_text("old")
    writers = dict.fromkeys([old, new], lambda draft: draft.write_text("new"))
    with pytest.raises(InputError, match=r"Cannot write .*last"):
        write_together(writers | {last: lambda _: None})  # there is no draft to rename
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
