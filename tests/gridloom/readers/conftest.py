import pytest


@pytest.fixture
def saved(tmp_path):
    """Writes a text to a file, byte for byte, and returns its path."""

    def save(text, name="input.txt"):
        path = tmp_path / name
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return save
