import gzip

import pytest

from gridloom.model.errors import InputError
from gridloom.readers.text import read_text

pytestmark = pytest.mark.quick


def test_byte_order_mark_and_line_endings_leave_no_trace(saved):
    assert read_text(saved("\ufeffé\r\nb\rc\n"), 100) == "é\nb\nc\n"


def test_the_limit_is_inclusive(saved):
    assert read_text(saved("12345"), 5) == "12345"
    with pytest.raises(InputError, match="too large: 6 bytes, where the limit is 5"):
        read_text(saved("123456"), 5)


@pytest.mark.parametrize(
    ("content", "place"),
    [("a\né".encode("latin-1"), "line 2"), ("a".encode("utf-16"), "line 1"), ("a\nb".encode("utf-16-le"), "line 1")],
)
def test_other_encodings_are_refused(saved, content, place):
    with pytest.raises(InputError, match=f"{place}: the file is not UTF-8.*Save it"):
        read_text(saved(content), 100)


@pytest.mark.parametrize(("name", "cause"), [("absent", "no such file"), (".", "a folder"), ("a\0", "cannot be read")])
def test_paths_that_are_no_file(tmp_path, name, cause):
    with pytest.raises(InputError, match=cause) as caught:
        read_text(tmp_path / name, 100)
    assert caught.value.file == str(tmp_path / name)
    assert caught.value.remedy


@pytest.mark.parametrize("name", ["log.gz", "log.txt"])
def test_gzip_is_detected_by_content_and_the_limit_applies_to_the_unpacked_text(saved, name):
    path = saved(gzip.compress("\ufeffé\r\n".encode()) + gzip.compress(b"x" * 993), name)
    assert read_text(path, 1000) == "é\n" + "x" * 993
    with pytest.raises(InputError, match="unpacks to more than the limit of 999 bytes"):
        read_text(path, 999)
    assert read_text(saved("plain", name), 100) == "plain"


@pytest.mark.parametrize("damage", [lambda data: data[:-9], lambda data: data[:12] + b"??" + data[14:]])
def test_a_damaged_gzip_file_is_refused(saved, damage):
    with pytest.raises(InputError, match="gzip file is damaged or cut short"):
        read_text(saved(damage(gzip.compress(bytes(range(32, 127))))), 1000)
