import shutil
from datetime import date

import pytest

from cmspop.errors import CmspopError, NotReadyError
from cmspop.reports.fetch import fetch_days
from cmspop.settings import Settings
from cmspop.settings.local_disk import yearly_folder
from cmspop.storage import LOCAL
from tests.reports.years import DAYS, write_local, write_source
from tests.support.commands import cmspop

ROWS = [("T2_DE_DESY", "/JetHT/Run2016F-v2/AOD", 10, 20160501, 42)]


@pytest.fixture
def parts(tmp_path):
    return [write_source(tmp_path, day, ROWS) for day in DAYS[:3]]


def fetch(root):
    return fetch_days(Settings(root=str(root)), DAYS[:4], root / "local")


def test_only_new_or_changed_days_are_copied(tmp_path, parts):
    (parts[0].parent / "_on_tape.parquet").write_text("side")
    first = fetch(tmp_path)
    assert (first.copied, first.missing) == (DAYS[:3], [DAYS[3]])
    assert (tmp_path / "local/20170101/_on_tape.parquet").read_text() == "side"

    parts[1].unlink()
    rewritten = write_source(tmp_path, DAYS[1], ROWS * 2, "part-00007")
    write_source(tmp_path, DAYS[3], ROWS)
    second = fetch(tmp_path)
    assert (second.copied, second.unchanged) == ([DAYS[1], DAYS[3]], [DAYS[0], DAYS[2]])
    assert [part.read_text() for part in tmp_path.glob("local/20170102/part-*")] == [rewritten.read_text()]


def test_a_harmed_copy_is_fetched_again(tmp_path, parts):
    fetch(tmp_path)
    (copy := tmp_path / "local/20170102/part-00000.csv").write_text("")
    assert fetch(tmp_path).copied == [DAYS[1]]
    assert copy.read_text() == parts[1].read_text()


def test_a_withdrawn_day_is_set_aside_but_a_foreign_one_stays(tmp_path, parts):
    foreign = write_local(tmp_path / "local", DAYS[3], ROWS)
    fetch(tmp_path)
    content = parts[1].read_text()
    shutil.rmtree(parts[1].parent)
    [aside] = fetch(tmp_path).set_aside
    assert not (tmp_path / "local/20170102").exists()
    assert (aside / "part-00000.csv").read_text() == content
    assert foreign.exists()


def test_a_day_being_written_is_left_for_later(tmp_path, parts):
    fetch(tmp_path)
    earlier = parts[1].read_text()
    parts[1].write_text("half")
    (parts[1].parent / "_temporary").mkdir()
    assert DAYS[1] in fetch(tmp_path).missing
    assert (tmp_path / "local/20170102/part-00000.csv").read_text() == earlier


def test_a_day_that_changes_during_the_copy_is_not_published(tmp_path, parts, monkeypatch):
    open_file = LOCAL.open_file

    def while_a_writer_adds_a_part(path):
        if path == str(parts[0]):
            write_source(tmp_path, DAYS[0], ROWS, "part-00001.csv")
        return open_file(path)

    monkeypatch.setattr("cmspop.storage.Storage.open_file", staticmethod(while_a_writer_adds_a_part))
    with pytest.raises(CmspopError, match="changed while it was being copied"):
        fetch(tmp_path)
    assert not (tmp_path / "local/20170101").exists()


def test_an_empty_source_is_an_error_and_costs_no_copy(tmp_path, parts):
    fetch(tmp_path)
    shutil.rmtree(tmp_path / "cms")
    with pytest.raises(NotReadyError, match="has no replica summary"):
        fetch(tmp_path)
    assert len(list(tmp_path.glob("local/201701??/part-*"))) == 3


def test_the_command_copies_365_days(tmp_path):
    for day in (date(2016, 12, 31), date(2017, 1, 1), date(2017, 12, 31), date(2018, 1, 1)):
        write_source(tmp_path, day, ROWS)
    fetching = ("fetch-phedex", "--root", tmp_path, "--date", "2017-12-31", "--idir", tmp_path / "local")
    done = cmspop(*fetching)
    assert sorted(path.parent.name for path in tmp_path.glob("local/*/part-*")) == ["20170101", "20171231"]
    assert "2017-01-02 to 2017-12-30" in done.stderr
    assert "0 days copied, 2 unchanged" in cmspop(*fetching).stdout


def test_the_default_folder_is_on_local_disk(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert yearly_folder(Settings()) == tmp_path / ".local/share/cmspop/phedex_yearly"
    assert yearly_folder(Settings(root=f"{tmp_path}/root")) == tmp_path / "root/cms/phedex_yearly"
    assert yearly_folder(Settings(phedex_local_dir="~/days")) == tmp_path / "days"
