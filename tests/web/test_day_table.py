import asyncio
import csv
import io
import random
from collections import Counter
from pathlib import Path

import polars as pl
import pytest

from cmspop.daily.published import PublishedDay
from cmspop.errors import DataError
from cmspop.popularity.pipeline import POPULARITY
from cmspop_airflow.web.day_table import read_table, tops_by_stream
from cmspop_airflow.web.downloads import csv_download
from tests.web.outputs import DAY, JETS, MUONS, ROWS, write_cmsspark_day, write_day


def tops(settings):
    return tops_by_stream(settings, DAY)


def downloaded(cells):
    async def collect():
        return "".join([piece async for piece in csv_download(pl.DataFrame({"a": cells}), "a.csv").body_iterator])

    return [cell for (cell,) in csv.reader(io.StringIO(asyncio.run(collect()), newline=""))][1:]


def test_streams_are_kept_apart_and_eos_is_not_summed_over_sites(settings):
    write_day(settings, DAY)
    found = tops(settings)
    assert found["aaa"].datasets == [(MUONS, 30), (JETS, 25)]
    assert found["aaa"].sites == [("T2_A", 35), ("T2_B", 20)]
    assert found["eos"].datasets == [(MUONS, 7), (JETS, 6)]
    assert found["eos"].sites == []


def test_a_day_of_cmsspark_gives_a_lower_bound_for_eos(settings):
    write_cmsspark_day(settings, DAY)
    found = tops(settings)
    assert (found["aaa"].datasets, found["aaa"].datasets_are_least) == ([(MUONS, 30), (JETS, 25)], False)
    assert (found["eos"].datasets, found["eos"].datasets_are_least) == ([(JETS, 6), (MUONS, 5)], True)


def test_a_day_that_was_run_again_is_read_again(settings):
    write_day(settings, DAY)
    tops(settings)
    write_day(settings, DAY, ROWS[:1], [("aaa", MUONS, 10)])
    assert tops(settings)["aaa"].datasets == [(MUONS, 10)]


@pytest.mark.parametrize("seed", range(5))
def test_top_sites_agree_with_plain_counting(settings, seed):
    dice, totals = random.Random(seed), Counter()
    rows = [("aaa", f'T2_"{dice.randrange(30)},', f"/D{n}/v1/AOD", dice.randint(1, 4)) for n in range(200)]
    for _, site, _, accesses in rows:
        totals[site] += accesses
    write_day(settings, DAY, rows)
    assert tops(settings)["aaa"].sites == sorted(totals.items(), key=lambda pair: (-pair[1], pair[0]))[:10]


@pytest.mark.parametrize(("old", "new"), [("site_name", "site"), (",25,", ",many,")])
def test_a_damaged_table_is_named(settings, old, new):
    write_day(settings, DAY)
    path = Path(POPULARITY.folder(settings, DAY), "part-00000.csv")
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(DataError, match=str(path.parent)):
        tops(settings)


@pytest.mark.parametrize("cut", [lambda text: text[:-3], lambda text: text[: text.rindex("T2_A")], lambda text: ""])
def test_a_table_that_is_cut_short_is_refused(settings, cut):
    write_day(settings, DAY)
    path = Path(POPULARITY.folder(settings, DAY), "part-00000.csv")
    path.write_text(cut(path.read_text()))
    with pytest.raises(DataError, match="2017/02/01"):
        read_table(PublishedDay.of(settings, POPULARITY, DAY))


def test_formulas_stay_text_and_all_else_is_unchanged():
    formulas = ["=1+1", "+1+1", "-1+1", "@SUM(A1)", " =1", '=HYPERLINK("a","b")']
    assert downloaded(formulas) == [f"'{cell}" for cell in formulas]
    assert downloaded(["T2;=1+1"]) == ["T2;'=1+1"]
    harmless = ["-1", "-0.5", MUONS, 'a,"b"', "Zürich", *map(str, range(12_000))]
    assert downloaded(harmless) == harmless
