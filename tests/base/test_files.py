import gzip
import os

import pytest

from symshape.base import InputError, LimitError, atomic_output, printable, read_text, write_text

TEXT = "größe = 1\nb = 2\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, encoding, newline, pack):
    path = tmp_path / "my file"
    path.write_bytes(pack(TEXT.replace("\n", newline).encode(encoding)))
    assert read_text(path, 1000) == TEXT


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"ok\n\xe9", r":2: byte 0xe9 is not utf-8"), (gzip.compress(b"x" * 99)[:-9], "gzip data is damaged")],
    ids=["latin-1", "cut gzip"],
)
def test_an_unreadable_file_is_named_with_the_cause(tmp_path, content, message):
    (tmp_path / "f").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_text(tmp_path / "f", 1000)


def test_the_limit_applies_after_unpacking(tmp_path):
    (tmp_path / "bomb").write_bytes(gzip.compress(bytes(5 << 20)))
    with pytest.raises(LimitError):
        read_text(tmp_path / "bomb", 1 << 20)


@pytest.mark.parametrize("failure", [ValueError, KeyboardInterrupt])
def test_a_failed_write_leaves_the_old_file(tmp_path, failure):
    path = tmp_path / "out"
    path.write_text("old")
    with pytest.raises(failure), atomic_output(path) as file:
        file.write(b"half")
        raise failure
    assert path.read_text() == "old" and os.listdir(tmp_path) == ["out"]


def test_writing_keeps_a_link_and_its_mode(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.touch(mode=0o600)
    link.symlink_to(target)
    write_text(link, "new")
    assert link.is_symlink() and target.read_text() == "new" and target.stat().st_mode & 0o777 == 0o600


def test_control_characters_are_escaped():
    assert printable("é\x1b[2J\n\u202e") == "é\\x1b[2J\\n\\u202e"
