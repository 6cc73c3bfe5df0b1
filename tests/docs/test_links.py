import re

import pytest
from generate import reference
from generate.markdown import headings
from manual import PAGES

pytestmark = pytest.mark.quick


@pytest.mark.parametrize("path", [*PAGES.values(), *sorted(reference.FOLDER.glob("*.md"))], ids=lambda path: path.name)
def test_links_lead_somewhere(path):
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", path.read_text(encoding="utf-8")):
        file, _, anchor = link.partition("#")
        target = path.parent / file if file else path
        assert target.exists(), link
        assert not anchor or anchor in headings(target.read_text(encoding="utf-8")), link
