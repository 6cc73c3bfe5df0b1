from grids import small_grid

import gridloom


def test_the_calibrated_population_has_its_stated_capacity():
    scenario = small_grid({"p": {"task": "1y"}}, "20d", {"count": 1000, "population": "calibrated"}, slice="1y")
    result = gridloom.run(scenario)
    assert 0.60 <= result.summary["boinc"]["on_fraction"] <= 0.65
    assert 535 <= result.summary["boinc"]["capacity"] <= 595
    assert sum(row["on_s"] == 0 for row in result.tables["hosts"][801:]) == 200
