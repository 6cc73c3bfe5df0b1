"""Looking at a running `gridloom dashboard`: its queries, and its page in Chromium."""

import json
import os
import re
import subprocess
import sys
import tempfile
from urllib.parse import urlencode

from outside import program

_FETCH = """
import json, sys, urllib.request
direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
print(json.dumps([json.load(direct.open(url)) for url in sys.argv[1:]]))
"""


def chromium(url, *options, prefix=()):
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        flags = ["headless", "disable-gpu", "disable-quic", "no-first-run", "disable-background-networking"]
        flags += [
            "disable-component-update",
            "disable-sync",
            f"user-data-dir={profile}",
            "virtual-time-budget=1900",
        ]
        flags += ["no-sandbox"] if os.geteuid() == 0 else []
        command = [*prefix, program("chromium"), *(f"--{flag}" for flag in flags), *options, url]
        return subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout


class Dashboard:
    def __init__(self, url, prefix=()):
        """`prefix` starts a command in the dashboard's network namespace."""
        assert url.startswith("http://127.0.0.1:"), url
        self.url, self.prefix = url.strip(), list(prefix)

    def get(self, *paths):
        command = [*self.prefix, sys.executable, "-S", "-c", _FETCH, *(self.url + path for path in paths)]
        return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)

    def lines(self, *queries):
        """For each query, the values of each of its lines, by its labels other than `run`."""
        span = self.get("layout.json")[0]["range"]
        answers = self.get(*(f"api/v1/query_range?{urlencode({'query': query, **span})}" for query in queries))
        return [
            {
                " ".join(text for label, text in line["metric"].items() if label != "run"): [
                    float(value) for _, value in line["values"] if value != "NaN"
                ]
                for line in answer["data"]["result"]
            }
            for answer in answers
        ]

    def charts(self):
        sections = self.get("layout.json")[0]["sections"]
        queries = {(part["title"], chart["title"]): chart["query"] for part in sections for chart in part["charts"]}
        return dict(zip(queries, self.lines(*queries.values()), strict=True))

    def chromium(self, *options):
        return chromium(self.url, *options, prefix=self.prefix)

    def drawn(self):
        """The page as Chromium leaves it, and how many lines of two or more points each chart has."""
        page = self.chromium("--dump-dom")
        cards = page.split('<section class="chart">')[1:]
        return page, [len(re.findall(r'<path class="js-line" d="M[^"]*L', card)) for card in cards]
