import pytest

from gridloom.model.errors import InputError
from gridloom.readers.text import read_text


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
