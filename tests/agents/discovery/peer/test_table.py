import numpy as np
import pytest
from discovery_scenarios import peer_scenario
from hypothesis import given
from hypothesis import strategies as st

import gridloom
from gridloom.agents.discovery import Directory, Peer, Poll, Push, Random, Records, Reply, Table
from gridloom.model.network.routes import Star

pytestmark = pytest.mark.quick

SIZE = 6


def directory(duration_s=1000):
    names = [f"p-{k}" for k in range(SIZE)]
    star = Star(names, [1.0] * SIZE, [0.0] * SIZE)
    return Directory(names, range(1, 7), star, range(SIZE), seed=1, expiry_s=240, timeout_s=5, duration_s=duration_s)


def floats(*values):
    return np.array(values, "<f4").tobytes()


def origins(*values):
    return np.array(values, "<u4").tobytes()


@given(st.lists(st.tuples(st.integers(0, SIZE - 1), st.integers(0, SIZE - 1), st.sampled_from([0, 1, 30, 120]))))
def test_tables_that_pass_records_on_agree_with_dicts(steps):
    tables = [Table(directory(), k, ["x"]) for k in range(SIZE)]
    dicts = [{} for _ in range(SIZE)]
    now = 0
    for number, (a, b, wait) in enumerate(steps):
        now += wait
        tables[a].issue(now, {"x": number})
        dicts[a][a] = now, number
        records = tables[a].pack(tables[a].live(now))
        live = {origin: record for origin, record in dicts[a].items() if now - record[0] < 240}
        assert records.count == len(live)
        tables[b].merge(records)
        dicts[b] |= {k: record for k, record in live.items() if k != b and record[0] > dicts[b].get(k, [-1])[0]}
        assert {
            k: (tables[b].stamps[k], tables[b].columns["x"][k]) for k in np.flatnonzero(tables[b].known())
        } == dicts[b]


def test_freshness_and_info_by_hand():
    table = Table(directory(), 0)
    table.merge(Records(5, origins(0, 1, 2, 3, 4), floats(999, 240, 60, 0, 400)))
    assert table.freshness(300).tolist() == [1, 0.75, 0, 0, 1, 0]
    assert table.info(300) == 1 + 0.75 * 2 + 5
    assert table.live(300).tolist() == [False, True, False, False, True, False]


def test_a_long_run_keeps_stamps_a_second_apart():
    year = 365 * 86400
    table = Table(directory(year), 0)
    table.issue(year - 1, {})
    assert table.stamps.tolist()[0] == year - 1


BAD = {
    "wrong length": [
        Records(2, origins(2, 3), floats(1)),
        Records(1, origins(2)[:3], floats(1)),
        Records(1, None, floats(1, 1, 1)),
        Records(1, origins(2), floats(1), (floats(1),)),
        Records(-1, b"", b""),
    ],
    "unknown origin": [Records(2, origins(2, 4), floats(1, 1)), Records(1, b"\xff" * 4, floats(1))],
    "not finite": [
        Records(2, origins(2, 3), floats(1, np.nan)),
        Records(1, origins(2), floats(np.inf)),
        Records(4, None, floats(1, 1, 1, -np.inf)),
    ],
}


class MalformedSender(Peer):
    async def run(self):
        if self.index == 0:
            for records in (records for cases in BAD.values() for records in cases):
                for kind in (Poll, Push, Reply):
                    self.send(self.address_of(1), kind(records))
            await self.sleep(1)
            self.row("polls", answered=await self.poll(1), known=int(self.table.known().sum()))


@pytest.mark.parametrize("options", [{}, {"live": True, "nodes": 2, "speedup": 2}])
def test_a_malformed_table_is_dropped_whole_and_counted_and_the_peer_goes_on(options):
    result = gridloom.run(peer_scenario(MalformedSender, 4, 3), **options)
    dropped = {row["labels"]: row["count"] for row in result.tables["records"] if row["name"] == "tables_dropped"}
    assert dropped == {f"cause={cause}": 3 * len(cases) for cause, cases in BAD.items()}
    assert [(row["answered"], row["known"]) for row in result.tables["polls"]] == [(True, 2)]
    assert result.summary["discovery"]["tables_dropped"] == 30
    assert any("dropped 30 malformed tables" in text for text in result.summary["warnings"])


class MalformedReplier(Random):
    def answer_poll(self, poll, sender):
        return Reply(BAD["not finite"][0])


def test_a_malformed_reply_does_not_stop_the_rounds():
    figures = gridloom.run(peer_scenario(MalformedReplier, 4, 600)).summary["discovery"]
    assert (figures["tables_dropped"], figures["messages_per_host_minute"]) == (40, 3)
