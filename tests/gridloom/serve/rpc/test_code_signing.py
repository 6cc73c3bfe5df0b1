"""Signatures in BOINC's format, and the project's signing key."""

import hashlib
from xml.etree import ElementTree

import pytest
from outside import data_file

from gridloom.serve.rpc.code_signing import is_signed

pytestmark = pytest.mark.quick


def test_a_signature_that_the_stock_client_accepted_is_understood():
    reply = ElementTree.parse(data_file("boinc-wire/scheduler_reply.xml"))
    signature, key = reply.findtext("file_info/file_signature"), reply.findtext("code_sign_key")
    numbers = "".join(key.split()[1:-1])
    block = pow(int("".join(signature.split()[:-1]), 16), int(numbers[256:], 16), int(numbers[:256], 16))
    md5 = block.to_bytes(128)[-32:].decode()
    assert is_signed(md5, signature, key)
    assert not is_signed(md5[::-1], signature, key)
    assert not is_signed(md5, "", key)


async def test_the_signing_key_survives_a_restart_and_a_client_with_another_is_told(project):
    await project.start(1)
    client = project.client("a")
    await client.ask(0)
    key = client.reply.findtext("code_sign_key")
    await project.start()
    assert not await client.ask(more=f"<code_sign_key>{key.replace('010001', '010003')}</code_sign_key>")
    assert "another signing key" in client.reply.findtext("message")
    assert await client.ask(more=f"<code_sign_key>{key}</code_sign_key>")
    for file in client.reply.findall("file_info")[:2]:
        md5 = hashlib.md5(await client.download(file.findtext("name"))).hexdigest()
        assert is_signed(md5, file.findtext("file_signature"), key)


async def join(project, verb, name, password):
    """The key, or the number of the error."""
    query = {"email_addr": name, "passwd_hash": hashlib.md5(f"{password}{name.lower()}".encode()).hexdigest()}
    reply = ElementTree.fromstring(await project.get(f"{verb}_account.php", params=query))
    return reply.findtext("authenticator") or int(reply.findtext("error_num"))
