import sys

from .promises import PROMISED, offered, promised
from .reference import FOLDER, pages
from .source import Undocumented

try:
    written = pages()
except Undocumented as error:
    sys.exit(f"error: {error}")
for path in FOLDER.glob("*.md"):
    path.unlink()
for name, text in written.items():
    (FOLDER / name).write_text(text, encoding="utf-8")
# A promise is only ever added here. Taking one back is a decision, made by hand.
PROMISED.write_text("".join(f"{line}\n" for line in sorted(promised() | offered())), encoding="utf-8")
