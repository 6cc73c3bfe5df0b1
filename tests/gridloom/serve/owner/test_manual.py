"""The commands and programs of docs/serve-operating.md, against a server and volunteers that are processes."""

import json
import shlex
from pathlib import Path

import pytest
from certificates import TLS_KEYS, Authority
from manual import blocks
from projects import KEY, write_project

import gridloom
from gridloom.cli.app import app


def test_the_manual_works_over_https_and_through_a_kill_of_the_server(background, capsys, monkeypatch):
    Authority().issue("localhost")
    write_project(inputs=12, top=TLS_KEYS, reconnect="0.2s", max_in_progress=None)
    server = background("serve", "project.toml", "--listen", "127.0.0.1:0")
    url = server.stdout.readline().split()[-1]
    monkeypatch.setenv("GRIDLOOM_TOKEN", Path("state/owner-token").read_text())
    with pytest.raises(gridloom.InputError, match=r"the certificate of .* is refused"):
        gridloom.ProjectClient(url).status()
    project = gridloom.ProjectClient(url, ca_file="ca.pem")
    project.submit("draft-1", b"draft")
    commands, init, predictions = (text.splitlines() for kind, text in blocks("serve-operating.md") if kind == "sh")

    def follow(lines):
        for line in lines:
            assert not app.main(shlex.split(line)[1:], standalone_mode=False)
        return capsys.readouterr().out

    assert follow(commands[1:2]) == "Cancelled 1 unit.\n"
    early = project.submit("early.txt", b"early")
    background("volunteer", url, "--ca", "ca.pem", "--key", KEY, "--run-application", "--hosts", 2, "--folder", "home")
    assert project.result(early, timeout="1min") == b"EARLY"
    server.kill()
    server.wait()
    background("serve", "project.toml", "--listen", f"127.0.0.1:{url.strip('/').rpartition(':')[2]}")
    assert project.save(early, "copy", timeout="1min").read_bytes() == b"EARLY"

    for kind, text in blocks("serve-operating.md"):
        if kind == "python":
            exec(text, {})
    assert capsys.readouterr().out == "b'ONE'\nb'TWO'\n[b'THREE', b'FOUR']\n"
    printed = follow(commands)
    assert "Upper case: 17 units done, 0 open, 1 cancelled\n" in printed
    assert "Reloaded. Changed: nothing.\n" in printed
    assert json.loads(follow([f"gridloom project --ca ca.pem {url} status --json"]))["time_left_s"] == 0

    follow(init)
    assert KEY not in Path("lab/scenario.toml").read_text()
    assert "batch response" in follow(predictions[:2])
    for line in predictions[2:]:
        app.all_commands()["sweep"].make_context("sweep", shlex.split(line)[2:])
