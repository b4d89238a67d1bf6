"""A limit on the size of files makes writes fail as a full disk does."""

import resource

from tests.reports.years import DAYS, expected_merge, read_merged, write_local, write_source
from tests.support.commands import cmspop, refusal

ROWS = [("T2_DE_DESY", f"/JetHT/Run2016F-v{n}/AOD", 10, 20160501, 42) for n in range(1000)]


def with_room_for(size):
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))}


def test_a_fetch_names_the_folder_and_leaves_no_part_of_the_day(tmp_path):
    write_source(tmp_path, DAYS[0], ROWS)
    fetch = ["fetch-phedex", "--root", tmp_path, "--date", DAYS[0], "--idir", tmp_path / "local"]
    assert f"{tmp_path}/local/20170101: File too large" in refusal(*fetch, **with_room_for(1000))
    assert not list(tmp_path.glob("local/*/part-*"))


def test_a_merge_names_its_file_and_is_right_once_there_is_room(tmp_path):
    write_local(tmp_path / "local", DAYS[0], ROWS)
    merge = ["merge-phedex", "--idir", tmp_path / "local", "--dates", DAYS[0], "--fout", tmp_path / "merged.csv"]
    said = refusal(*merge, **with_room_for(1000))
    assert f"{tmp_path}/local/.history" in said
    assert f"{tmp_path}/merged.csv: File too large" in said
    assert not (tmp_path / "merged.csv").exists()
    cmspop(*merge)
    assert read_merged(tmp_path / "merged.csv") == expected_merge({DAYS[0]: ROWS})
