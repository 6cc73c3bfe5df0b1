import argparse
import sys

from .promises import add_release
from .reference import FOLDER, pages
from .source import Undocumented

parser = argparse.ArgumentParser("python -m docs.generate", description="Writes docs/reference/ from the code.")
parser.add_argument("--release", action="store_true", help="also add what the docs show to tests/docs/promised.txt")
release = parser.parse_args().release
try:
    written = pages()
except Undocumented as error:
    sys.exit(f"error: {error}")
for path in FOLDER.glob("*.md"):
    path.unlink()
for name, text in written.items():
    (FOLDER / name).write_text(text, encoding="utf-8")
if release:
    add_release()
