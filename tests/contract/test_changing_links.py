from pathlib import Path

from contract_agents import Actor, File, assert_notes, pair


class SendsAtTimes(Actor):
    async def run(self):
        for time, size in ((0, 0), (2, 4000), (9, 1000), (13, 1000), (15, 1000)):
            await self.sleep(time - self.now)
            self.send(self.other, File(size, f"of {time}"))


def test_a_links_profiles_set_latency_and_bandwidth_and_its_outage_loses_messages(run):
    Path("bandwidth").write_text("5 2000\n")
    Path("latency").write_text("1 2\n")
    Path("state").write_text("10 0\n14 1\n")
    Path("p.xml").write_text(
        '<platform version="4.1"><zone id="z" routing="Full"><host id="x" speed="1"/><host id="y" speed="1"/>'
        '<link id="l" bandwidth="1000" latency="1" bandwidth_file="bandwidth" latency_file="latency" '
        'state_file="state"/><route src="x" dst="y"><link_ctn id="l"/></route></zone></platform>'
    )
    hosts = {name: {"match": name} for name in "xy"}
    result = run(pair(SendsAtTimes, network={"file": "p.xml"}) | {"hosts": hosts})
    assert_notes(result, "b", [(1, "of 0"), (6.5, "of 2"), (17.5, "of 15")])
