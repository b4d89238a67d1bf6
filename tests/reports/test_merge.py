import json
import os
import random
import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from cmspop.errors import DataError
from cmspop.history.cache import Cache
from cmspop.reports import merge as merging
from cmspop.reports.yearly import merge_range
from cmspop.settings import Settings
from tests.reports.years import DAYS, expected_merge, lines, read_merged, write_local
from tests.support.commands import cmspop, refusal

SITE, DATASET, BORN = "T2_DE_DESY", "/JetHT/Run2016F-v2/AOD", 20160501
KEY = (SITE, DATASET, BORN)


def row(size, group=42):
    return SITE, DATASET, size, BORN, group


def merge_days(folder, days, output):
    return merging.merge_days(Cache(Settings(phedex_local_dir=str(folder))), folder, days, output)


def merge(folder, days=DAYS):
    merge_days(folder, days, folder / "merged.csv")
    return read_merged(folder / "merged.csv")


def test_mean_is_over_the_days_present_and_rounded_down(tmp_path):
    write_local(tmp_path, DAYS[0], [row(10)])
    write_local(tmp_path, DAYS[1], [row(0)])
    write_local(tmp_path, DAYS[5], [row(30), row(1)])
    write_local(tmp_path, DAYS[5], [row(9)], "part-00001.csv")
    assert merge(tmp_path) == [(*KEY, 42, 20170101, 20170106, 16, 40, 3)]


def test_no_group_joins_the_only_group_known_in_the_range(tmp_path):
    write_local(tmp_path, DAYS[0], [row(1, ""), row(2, '""'), row(4, "null")])
    write_local(tmp_path, DAYS[1], [row(10, ""), row(20, 42)])
    write_local(tmp_path, DAYS[2], [row(5, 18)])
    assert merge(tmp_path) == [
        (*KEY, -1, 20170101, 20170102, 8, 10, 2),
        (*KEY, 18, 20170103, 20170103, 5, 5, 1),
        (*KEY, 42, 20170102, 20170102, 20, 20, 1),
    ]
    assert merge(tmp_path, DAYS[:2]) == [(*KEY, 42, 20170101, 20170102, 18, 30, 2)]
    assert merge(tmp_path, DAYS[:1]) == [(*KEY, -1, 20170101, 20170101, 7, 7, 1)]


def test_totals_beyond_64_bits_stay_exact(tmp_path):
    for n, day in enumerate(DAYS):
        write_local(tmp_path, day, [row(2**61 + n)])
    assert merge(tmp_path) == [(*KEY, 42, 20170101, 20170110, 2**61 + 4, 2**61 + 9, 10)]


@pytest.mark.parametrize("seed", range(6))
def test_any_history_of_rewrites_removals_and_ranges(tmp_path, seed):
    chance, world, span = random.Random(seed), {}, [day + timedelta(26) for day in DAYS]  # In two months.

    def random_row():
        site, dataset = chance.choice(["T1_b", "T1_B", "T2_é"]), f"/D{chance.randrange(12)}/x/AOD"
        group = chance.choice([9, 42, 42, "", '""', "null"])
        return site, dataset, chance.choice([0, chance.randrange(10**15)]), chance.choice([BORN, 20170101]), group

    for _ in range(5):
        for day in chance.sample(span, 5):
            shutil.rmtree(tmp_path / f"{day:%Y%m%d}", ignore_errors=True)
            world.pop(day, None)
            if chance.random() < 0.8:
                world[day] = rows = [random_row() for _ in range(chance.randrange(1, 40))]
                for part in range(3):
                    write_local(tmp_path, day, rows[part::3], f"part-{part:05}")
        centre = span.index(chance.choice(sorted(world)))
        days = span[chance.randint(0, centre) : chance.randint(centre, 9) + 1]
        assert merge(tmp_path, days) == expected_merge({day: world[day] for day in days if day in world})


def test_only_changed_days_are_parsed_again_even_if_size_and_time_are_kept(tmp_path):
    parts = [write_local(tmp_path, day, [row(10)]) for day in DAYS[:3]]
    output = tmp_path / "merged.csv"
    assert merge_days(tmp_path, DAYS, output).parsed == DAYS[:3]
    before = parts[1].stat()
    parts[1].write_text(lines(DAYS[1], [row(70)]))
    os.utime(parts[1], ns=(before.st_atime_ns, before.st_mtime_ns))
    assert merge_days(tmp_path, DAYS, output).parsed == [DAYS[1]]
    assert read_merged(output) == [(*KEY, 42, 20170101, 20170103, 30, 70, 3)]


def test_a_run_that_fails_midway_leaves_no_wrong_ids_behind(tmp_path):
    world = {day: [(f"T2_{n}", DATASET, n, BORN, 1)] for n, day in enumerate(DAYS[:3])}
    parts = [write_local(tmp_path, day, rows) for day, rows in world.items()]
    parts[2].write_text("rubbish\n")
    with pytest.raises(DataError):
        merge(tmp_path)
    write_local(tmp_path, DAYS[2], world[DAYS[2]])
    merge(tmp_path, DAYS[2:])
    assert merge(tmp_path) == expected_merge(world)


def test_a_day_of_blank_lines_is_missing(tmp_path):
    write_local(tmp_path, DAYS[0], [row(10)])
    write_local(tmp_path, DAYS[1], [row(10)]).write_text("\n")
    merged = merge_days(tmp_path, DAYS[:2], tmp_path / "merged.csv")
    assert (merged.days, merged.missing) == (DAYS[:1], DAYS[1:2])


GOOD = f"20170103,{SITE},{DATASET},10,{BORN},42\n"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (GOOD + GOOD[:-2], "cut short"),
        (GOOD + GOOD.replace(",42", ""), "six fields"),
        (GOOD.replace(",42", ""), "six fields"),
        (GOOD + GOOD.replace(",42", ",42,7"), "more fields"),
        (GOOD.replace(",", ";"), "expected date,site"),
        ("date,site,dataset,size,replica_date,groupid\n" + GOOD, "no header"),
        (GOOD.replace(",10,", ",1.23E+12,"), "1.23E+12"),
        (GOOD.replace(",10,", ",-10,"), "negative"),
        (GOOD.replace(",10,", ",,"), "size is missing"),
        (GOOD.replace(",10,", f",{2**62},") * 4, "4 EiB"),
        (GOOD.replace("20170103", "20170104"), "date is 20170104"),
        (GOOD.replace(str(BORN), "20161301"), "replica date is 20161301"),
        (GOOD.replace(SITE, ""), "site is missing"),
        (GOOD.replace(SITE, f" {SITE}"), "spaces around"),
        (GOOD.replace(SITE, f'"{SITE}') + GOOD.replace(SITE, f'{SITE}"'), "control character"),
        (GOOD + "\0" * 50 + "\n" + GOOD, "\\x00"),
    ],
)
def test_a_damaged_file_is_named_and_the_earlier_output_stays(tmp_path, content, cause):
    for day in DAYS[:5]:
        write_local(tmp_path, day, [row(10)])
    earlier = merge(tmp_path)
    (damaged := tmp_path / "20170103/part-00001.csv").write_text(content)
    with pytest.raises(DataError) as failure:
        merge(tmp_path)
    assert str(failure.value).startswith(f"{damaged} is damaged: ")
    assert cause in str(failure.value)
    assert read_merged(tmp_path / "merged.csv") == earlier


@pytest.mark.parametrize("name", ["part-00000.csv~", "part-00001.csv.gz"])
def test_a_backup_or_compressed_part_is_neither_read_nor_passed_over(tmp_path, name):
    write_local(tmp_path, DAYS[0], [row(10)])
    write_local(tmp_path, DAYS[0], [row(10)], name)
    with pytest.raises(DataError, match=name):
        merge(tmp_path)


@pytest.mark.parametrize("rows", [[row(10)], []])
def test_rows_lost_from_our_own_day_are_noticed(tmp_path, rows):
    write_local(tmp_path, DAYS[0], [row(10)])
    folder = write_local(tmp_path, DAYS[1], rows).parent
    (folder / "_summary.json").write_text(
        json.dumps({"day": "2017-01-02", "inst": "global", "streams": {}, "inputs": {}, "rows": 2})
    )
    with pytest.raises(DataError, match=f"{folder} is damaged.* 2 rows"):
        merge(tmp_path)


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "\n" + text.replace("\n", "\n\n"),
        lambda text: "".join('"' + line.replace(",", '","') + '"\n' for line in text.splitlines()),
    ],
)
def test_other_ways_of_saving_give_the_same_answer(tmp_path, resave):
    folder = tmp_path / "date=1 [a]*'"
    part = write_local(folder, DAYS[0], [row(10), row(5, "")])
    part.write_bytes(resave(part.read_text()).encode())
    assert merge(folder) == merge(folder) == [(*KEY, 42, 20170101, 20170101, 15, 15, 1)]


def test_large_parts_and_quoted_names(tmp_path):
    rows = [(SITE, f"/Process{n}{DATASET}", n, BORN, "") for n in range(20_000)]
    for day in DAYS[:2]:
        write_local(tmp_path / "[a]*", day, [*rows, (SITE, '"/a,b"', 1, BORN, 7)])
    expected = expected_merge({day: [*rows, (SITE, "/a,b", 1, BORN, 7)] for day in DAYS[:2]})
    assert merge(tmp_path / "[a]*") == expected


def test_a_read_only_folder_is_merged_without_a_cache(tmp_path, monkeypatch):
    write_local(tmp_path / "days", DAYS[0], [row(10)])
    (tmp_path / "days/.history").touch()  # Permissions do not bind root, but this stops its writes too.
    monkeypatch.setattr(os, "access", lambda path, mode: path != tmp_path / "days")
    merge_range(Settings(phedex_local_dir=f"{tmp_path}/days"), DAYS, f"{tmp_path}/merged.csv")
    assert read_merged(tmp_path / "merged.csv") == [(*KEY, 42, 20170101, 20170101, 10, 10, 1)]
    assert sorted(path.name for path in (tmp_path / "days").iterdir()) == [".history", "20170101"]


def test_merges_at_the_same_time_do_not_mix(tmp_path):
    world = {day: [(f"T2_{n}", DATASET, n, BORN, 1)] for n, day in enumerate(DAYS)}
    for day, rows in world.items():
        write_local(tmp_path, day, rows)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: merge_days(tmp_path, DAYS[n::4], tmp_path / f"{n}.csv"), range(4)))
    assert merge(tmp_path) == expected_merge(world)


def test_the_command_names_its_file_and_reports_missing_days(tmp_path):
    for day in (DAYS[0], DAYS[3]):
        write_local(tmp_path / "days", day, [row(10)])
    write_local(tmp_path / "days", DAYS[1], [])
    done = cmspop("merge-phedex", "--idir", "days", "--dates", "20170101-20170105", "--fout", "out/", cwd=tmp_path)
    output = tmp_path / "out/phedex_20170101_20170105.csv.gz"
    assert read_merged(output) == [(*KEY, 42, 20170101, 20170104, 10, 10, 2)]
    assert str(output) in done.stdout
    assert "2017-01-02 to 2017-01-03, 2017-01-05" in done.stderr


def test_the_command_refuses_a_wrong_place(tmp_path):
    command = ("merge-phedex", "--dates", "20170101-20170105", "--idir")
    assert f"{tmp_path}/nowhere is not a folder" in refusal(*command, tmp_path / "nowhere")
    assert "has no YYYYMMDD folder" in refusal(*command, tmp_path)
    assert "must be on local disk" in refusal(*command, "hdfs:///cms/phedex")
    assert not list(tmp_path.iterdir())
