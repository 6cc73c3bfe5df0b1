"""What the server reads, and what it refuses."""

import asyncio
import hashlib
import io
import re
from pathlib import Path
from xml.etree import ElementTree

import aiohttp
import pytest
from outside import data_file
from projects import KEY, OTHER_KEY, files_in

from gridloom.model.errors import InputError
from gridloom.serve.signing import is_signed


async def status_of(site, path, body=None, **options):
    async with site.http.request("GET" if body is None else "POST", site.url + path, data=body, **options) as response:
        return response.status


async def test_the_stock_clients_own_requests_are_read_even_when_they_are_not_xml(site):
    def captured(name):
        body = data_file(f"boinc-wire/scheduler_{name}.xml").read_bytes().replace(b"0" * 32, KEY.encode(), 1)
        return re.sub(rb"<code_sign_key>.*</code_sign_key>", b"", body, flags=re.DOTALL)

    await site.start(2)
    client = site.client("unused")
    (first,) = await client.call(captured("request"))
    assert await client.upload(first.output, b"OUTPUT") == 0
    (second,) = await client.call(captured("request_report").replace(b"wu_0_0", first.name.encode(), 1))
    assert await site.results() == {"000.txt": b"OUTPUT"}
    await client.call(captured("request_malformed").replace(b"wu_0_0", second.name.encode(), 1))
    assert client.named("result_ack") == [second.name]
    assert (await site.status())["failures"][0]["error"] == "a<b & c \ufffd \\x01 ]]> é"


def test_a_signature_that_the_stock_client_accepted_is_understood():
    reply = ElementTree.parse(data_file("boinc-wire/scheduler_reply.xml"))
    signature, key = reply.findtext("file_info/file_signature"), reply.findtext("code_sign_key")
    numbers = "".join(key.split()[1:-1])
    block = pow(int("".join(signature.split()[:-1]), 16), int(numbers[256:], 16), int(numbers[:256], 16))
    md5 = block.to_bytes(128)[-32:].decode()
    assert is_signed(md5, signature, key)
    assert not is_signed(md5[::-1], signature, key)
    assert not is_signed(md5, "", key)


async def test_the_signing_key_survives_a_restart_and_a_client_with_another_is_told(site):
    await site.start(1)
    client = site.client("a")
    await client.ask(0)
    key = client.reply.findtext("code_sign_key")
    await site.start()
    assert not await client.ask(more=f"<code_sign_key>{key.replace('010001', '010003')}</code_sign_key>")
    assert "another signing key" in client.reply.findtext("message")
    assert await client.ask(more=f"<code_sign_key>{key}</code_sign_key>")
    for file in client.reply.findall("file_info")[:2]:
        md5 = hashlib.md5(await client.download(file.findtext("name"))).hexdigest()
        assert is_signed(md5, file.findtext("file_signature"), key)


@pytest.mark.parametrize("key", ["", "f" * 32, KEY[:-1], OTHER_KEY])
async def test_an_unknown_or_banned_key_gets_nothing(site, key):
    await site.start(1, top={"banned": ["Other"]})
    stranger = site.client("a", key)
    for padding in ("", "<x>" * 100_000):
        await stranger.ask(more=padding)
        assert {element.tag for element in stranger.reply} == {"message", "refused", "request_delay"}
    assert (await site.status())["hosts"] == 0


async def test_only_the_files_of_a_task_can_be_downloaded(site):
    await site.start(2)
    (task,) = await site.client("a").ask(1)
    assert await status_of(site, f"download/{task.input}") == 200
    assert await site.get(f"download/{task.input}", headers={"Range": "bytes=5-"}) == "0\n"
    for name in (
        task.input.replace("in_1_", "in_2_"),
        "000.txt",
        "..%2Fstate%2Fsigning-key.pem",
        "in_1_%C3%A9",
        task.output,
    ):
        assert await status_of(site, f"download/{name}") == 404


async def test_an_upload_needs_a_task_that_waits_for_it_and_must_fit(site):
    await site.start(1, max_output=10)
    client, before = site.client("a"), files_in(Path())
    (task,) = await client.ask()
    for name in ("../escape", "/tmp/escape", task.output + "/../x", task.output.replace("out_1_", "out_2_"), task.name):
        assert await client.upload(name, b"data") == -1
    assert await client.upload(task.output, b"eleven long") == -1
    assert await client.upload(task.output, b"x" * 100_000, nbytes=10) == -1
    assert await client.upload(task.output, b"short", nbytes=10) == 1
    assert await client.upload(task.output, b"damaged", md5_cksum="0" * 32) == 1
    assert files_in(Path()).keys() == before.keys()
    assert await client.upload(task.output, b"a first go") == 0
    await client.finish(task, b"<data>\n\0\xff!")
    assert await client.upload(task.output, b"afterwards") == -1
    assert await site.results() == {"000.txt": b"<data>\n\0\xff!"}
    assert files_in(Path("state/uploads")) == {}


async def test_an_upload_that_is_cut_off_leaves_nothing_and_can_be_repeated(site):
    await site.start(1)
    client = site.client("a")
    (task,) = await client.ask()
    _, writer = await asyncio.open_connection(*site.url.split("/")[2].split(":"))
    head = f"<data_server_request><file_upload><name>{task.output}</name><nbytes>900</nbytes><data>\nsome"
    writer.write(f"POST /upload HTTP/1.1\r\nHost: h\r\nContent-Length: 1000\r\n\r\n{head}".encode())
    async with asyncio.timeout(30):
        while not files_in(Path("state/uploads")):
            await asyncio.sleep(0.01)
        assert await client.upload(task.output, b"meanwhile") == 1
        writer.close()
        while files_in(Path("state/uploads")):
            await asyncio.sleep(0.01)
    await client.finish(task)
    assert (await site.status())["warnings"] == []


async def test_nobody_reports_anothers_task(site):
    await site.start(1)
    owner, other = site.client("a"), site.client("a", OTHER_KEY)
    (task,) = await owner.ask()
    other.id = owner.id
    await other.report(task, 3, 1)
    assert other.id != owner.id
    assert await site.counts("tasks") == {"live": 1}


async def test_entities_and_oversized_or_senseless_requests_are_refused(site):
    await site.start(1)
    client = site.client("a")
    for body in (
        '<!DOCTYPE r [<!ENTITY a "1"><!ENTITY b "&a;&a;">]>' + client.request("&b;"),
        '<!DOCTYPE r [<!ENTITY a SYSTEM "upper.sh">]>' + client.request(1, more="<x>&a;</x>"),
        client.request(1, more="<stderr_out>" * 50_000),
        client.request("nan"),
        client.request("much"),
        client.request(1)[:-10],
        "<html/>",
        "x" * 100_000,
        "",
    ):
        assert await status_of(site, "scheduler", body) == 400, body[:80]
    for padding in ("<x/>" * 200_001, " " * 4_000_000):
        assert await status_of(site, "scheduler", io.BytesIO(client.request(1, more=padding).encode())) == 413
    assert await status_of(site, "upload", b"<" * 20_000) == 413
    reader, writer = await asyncio.open_connection(*site.url.split("/")[2].split(":"))
    writer.write(b"POST /scheduler HTTP/1.1\r\nHost: h\r\nContent-Length: 32000001\r\n\r\n")
    assert b" 413 " in await reader.readline()
    writer.close()
    assert await site.counts("tasks") == {}
    assert await client.ask(more="<p_model>R&D \x01</p_model>" + "<x>" * 5000 + "</x>" * 5000)


async def test_the_page_keeps_others_words_as_text_and_shows_names_only_to_the_owner(site):
    await site.start({"<i>secret": "a"}, top={"name": "<scheduler>x</scheduler>"})
    client = site.client("a")
    await client.report(*await client.ask(), 3, 1, "<script>secret()</script> </stderr_out> \x1b[2J")
    page = await site.get("")
    assert re.findall("<scheduler>.*", page) == [f"<scheduler>{site.url}scheduler</scheduler>"]
    assert "&lt;i&gt;secret" in page
    assert "&lt;script&gt;secret()&lt;/script&gt; &lt;/stderr_out&gt; \\x1b[2J" in page
    assert "secret" not in await site.get("", headers={"Host": "example.org"})

    await site.start(top={"url": "https://example.org/upper"})
    assert "<scheduler>https://example.org/upper/scheduler</scheduler>" in await site.get("")
    for path in ("", "status.json", "?owner=wrong", "metrics"):
        assert "secret" not in str(await site.get(path))
    assert "secret" in await site.get(f"?owner={site.service.face.owner_token}")


async def join(site, verb, name, password):
    """The key, or the number of the error."""
    query = {"email_addr": name, "passwd_hash": hashlib.md5(f"{password}{name.lower()}".encode()).hexdigest()}
    reply = ElementTree.fromstring(await site.get(f"{verb}_account.php", params=query))
    return reply.findtext("authenticator") or int(reply.findtext("error_num"))


async def test_people_sign_up_only_where_the_owner_allows_it(site):
    await site.start(1)
    assert "account_creation_disabled" in await site.get("get_project_config.php")
    assert await join(site, "create", "Ada", "engine") == -208
    assert await join(site, "lookup", "Volunteer", KEY) == KEY
    assert await join(site, "lookup", "volunteer", "guess") == -206

    await site.start(top={"sign_up": True})
    key = await join(site, "create", "Ada", "engine")
    assert [await join(site, "create", name, "other") for name in ("ada", "volunteer", "<b>")] == [-137, -137, -188]
    await site.start()
    assert await join(site, "lookup", "ADA", "engine") == key
    assert await site.client("a", key).work() == 1
    with pytest.raises(InputError, match=r"accounts\.Ada: somebody has signed up"):
        await site.start(top={"accounts": {"Ada": KEY}})


async def test_passwords_can_be_tried_only_so_fast(site, monkeypatch):
    monkeypatch.setattr("gridloom.serve.accounts.TRIES_A_MINUTE", 2)
    await site.start()
    assert [await join(site, "lookup", "volunteer", word) for word in ("a", "b", KEY)] == [-206, -206, -183]
    site.now += 60
    assert await join(site, "lookup", "volunteer", KEY) == KEY


async def test_a_send_policy_that_raises_costs_only_that_request(site, caplog):
    Path("mine.py").write_text(
        "from gridloom.agents.boinc import SendPolicy\n"
        "class Picky(SendPolicy):\n    def accepts(self, offer, run_s, deadline): return 1 / (2 - offer.added) > 0\n"
    )
    await site.start(3, send={"class": "mine.py:Picky"})
    client = site.client("a")
    with pytest.raises(aiohttp.ClientResponseError, match="500"):
        await client.ask(3)
    assert "ZeroDivisionError" in caplog.text
    assert len(await client.ask(2)) == 2
    assert (await site.series())["tasks_sent_total"] == 2
