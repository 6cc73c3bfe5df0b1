import pytest

from gridloom import InputError
from gridloom.model.units import parse_bandwidth, parse_fraction, parse_size, parse_speed, parse_time, parse_work

pytestmark = pytest.mark.quick


@pytest.mark.parametrize(
    ("parse", "spellings", "value"),
    [
        (parse_time, ["16m", "16 min", "16 Minutes", " 960 ", 960, "9.6e2s"], 960),
        (parse_time, ["1.5h", "1,5 H", "90m"], 5400),
        (parse_time, ["10us", "10 µs", "0.01ms", "1.0E-5s"], 1e-5),
        (parse_speed, ["1.5Gf", "1.5 GFLOPS", "1500 megaflops", "1.5 Gflop/s", 1.5e9], 1.5e9),
        (parse_work, ["3.6 Tflop", "1h", "3600Gf"], 3.6e12),
        (parse_size, ["4kB", "4 KB", "32 kbit", "4000 bytes", 4000], 4000),
        (parse_size, ["1MiB", "1024 KiB"], 2**20),
        (parse_bandwidth, ["10Mbps", "10 mbps", "10 Mbit/s", "10 Mb/s", "1.25MBps", "1.25 MB/s", "1.25E6Bps"], 1.25e6),
        (parse_fraction, [0.1, "10%", "10 %", "0,1"], 0.1),
    ],
)
def test_spellings_of_one_quantity_agree(parse, spellings, value):
    assert [parse(spelling) for spelling in spellings] == pytest.approx([value] * len(spellings))


@pytest.mark.parametrize(
    ("parse", "text", "words"),
    [
        (parse_time, "5MB", "not a unit of a time"),
        (parse_time, "1,500s", "thousands or decimals"),
        (parse_time, "-1s", "negative"),
        (parse_time, "1e999s", "not finite"),
        (parse_time, float("nan"), "not finite"),
        (parse_time, True, "not a time"),
        (parse_size, "5mb", "bits or bytes. Write 'MB' for bytes or 'Mbit' for bits"),
        (parse_size, "5kb", "Write 'kB' for bytes"),
        (parse_bandwidth, "10MBPS", "bits or bytes"),
        (parse_bandwidth, "10MB", "not a unit of a bandwidth"),
        (parse_work, 30, "has no unit"),
        (parse_fraction, 10, "above 1"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_refused_with_its_cause(parse, text, words):
    with pytest.raises(InputError, match=words):
        parse(text)
