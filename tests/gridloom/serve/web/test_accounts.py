"""Keys, sign-up and passwords, and what each account may do."""

import hashlib
from xml.etree import ElementTree

import pytest
from projects import KEY, OTHER_KEY

from gridloom.model.errors import InputError

pytestmark = pytest.mark.quick


@pytest.mark.parametrize("key", ["", "f" * 32, KEY[:-1], OTHER_KEY])
async def test_an_unknown_or_banned_key_gets_nothing(project, key):
    await project.start(1, top={"banned": ["Other"]})
    stranger = project.client("a", key)
    for padding in ("", "<x>" * 100_000):
        await stranger.ask(more=padding)
        assert {element.tag for element in stranger.reply} == {"message", "refused", "request_delay"}
    assert (await project.status())["hosts"] == 0


async def test_nobody_reports_anothers_task(project):
    await project.start(1)
    owner, other = project.client("a"), project.client("a", OTHER_KEY)
    (task,) = await owner.ask()
    other.id = owner.id
    await other.report(task, 3, 1)
    assert other.id != owner.id
    assert await project.counts("tasks") == {"live": 1}


async def join(project, verb, name, password):
    """The key, or the number of the error."""
    query = {"email_addr": name, "passwd_hash": hashlib.md5(f"{password}{name.lower()}".encode()).hexdigest()}
    reply = ElementTree.fromstring(await project.get(f"{verb}_account.php", params=query))
    return reply.findtext("authenticator") or int(reply.findtext("error_num"))


async def test_people_sign_up_only_where_the_owner_allows_it(project):
    await project.start(1)
    assert "account_creation_disabled" in await project.get("get_project_config.php")
    assert await join(project, "create", "Ada", "engine") == -208
    assert await join(project, "lookup", "Volunteer", KEY) == KEY
    assert await join(project, "lookup", "volunteer", "guess") == -206

    await project.start(top={"sign_up": True})
    key = await join(project, "create", "Ada", "engine")
    assert [await join(project, "create", name, "other") for name in ("ada", "volunteer", "<b>")] == [-137, -137, -188]
    await project.start()
    assert await join(project, "lookup", "ADA", "engine") == key
    assert await project.client("a", key).work() == 1
    with pytest.raises(InputError, match=r"accounts\.Ada: somebody has signed up"):
        await project.start(top={"accounts": {"Ada": KEY}})


async def test_passwords_can_be_tried_only_so_fast(project, monkeypatch):
    monkeypatch.setattr("gridloom.serve.web.accounts.TRIES_A_MINUTE", 2)
    await project.start()
    assert [await join(project, "lookup", "volunteer", word) for word in ("a", "b", KEY)] == [-206, -206, -183]
    project.now += 60
    assert await join(project, "lookup", "volunteer", KEY) == KEY
