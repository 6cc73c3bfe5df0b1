import gridloom
from gridloom.runs.collection import last_rows


def test_a_run_that_holds_its_last_rows_back_has_the_same_figures_and_files(monkeypatch):
    def run():
        result = gridloom.run("boinc", set={"hosts.volunteers.count": 5, "duration": "1d"}, progress=False)
        tables = {path.name: path.read_bytes() for path in result.folder.glob("*.csv")}
        return result.summary | {"timing": None}, tables, sorted(path.name for path in result.folder.iterdir())

    plain = run()
    monkeypatch.setattr(last_rows, "MANY_HOSTS", 0)
    assert run() == plain
    assert any(project["tasks_live"] for project in plain[0]["boinc"]["projects"].values())
