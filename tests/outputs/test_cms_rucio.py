"""Against a real Rucio server that takes only CMS's names."""

import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from urllib.parse import urlsplit

import pytest
from rucio.client import Client
from rucio.common.config import clean_cached_config

from cmspop import outputs
from cmspop.errors import CmspopError
from cmspop.outputs.exports import deposit_day
from tests.outputs.grid import Grid, killed_after
from tests.outputs.support import assert_stored_once, content_of, make_files, numbered, settings_in
from tests.servers import webdav
from tests.servers.rucio import ACCOUNT, rucio
from tests.support.commands import refusal

pytestmark = pytest.mark.services
DATASET = "/TTJets/Skim-v1/USER"
EVERYTHING = [f"*:{DATASET}"]


@pytest.fixture(scope="module")
def server():
    with rucio(like_cms=True) as running:
        yield running


def use_storage(grid, server, **protocol):
    grid.rse = f"T2_CH_{uuid.uuid4().hex[:8].upper()}"
    server.add_storage(grid.rse, **protocol)
    grid.client.add_rse_attribute(grid.rse, "lfn2pfn_algorithm", "cmstfc")


@pytest.fixture
def grid(server, tmp_path, monkeypatch):
    (files := tmp_path / "rse").mkdir()
    grid = Grid(server.client(), f"user.u{uuid.uuid4().hex[:8]}", "", files, tmp_path)
    grid.client.add_scope(ACCOUNT, grid.scope)
    grid.store = f"/store/user/rucio/{grid.scope.removeprefix('user.')}"
    use_storage(grid, server, prefix=f"{files}/")
    monkeypatch.setenv("RUCIO_CONFIG", str(server.config))
    yield grid
    clean_cached_config()


def blocks_of(grid, dataset=DATASET):
    return sorted(block["name"] for block in grid.client.list_content(grid.scope, dataset))


def test_files_go_into_the_blocks_of_a_cms_dataset(grid):
    for is_new in (True, False):
        assert {file.is_new for file in grid.put(["a", "b", "c"], EVERYTHING, workflow=7, max_files=2)} == {is_new}
    folder = f"{grid.store}/TTJets/Skim-v1/USER/7/1/1"
    assert grid.contents() == {
        f"{DATASET}#w7s1p1n0001": [f"{folder}/0001/a", f"{folder}/0001/b"],
        f"{DATASET}#w7s1p1n0002": [f"{folder}/0002/c"],
    }
    assert (grid.files / f"{folder}/0002/c".lstrip("/")).read_bytes() == content_of("c")
    assert_stored_once(grid.files, ["a", "b", "c"])

    outputs.finish(grid.settings(), workflow=7)
    listed = outputs.list_datasets(grid.settings(), workflow=7, destinations=[DATASET])
    assert [(one.name, one.files, one.complete) for one in listed] == [
        (f"{grid.scope}:{DATASET}#w7s1p1n0001", 2, True),
        (f"{grid.scope}:{DATASET}#w7s1p1n0002", 1, True),
    ]
    grid.put(["a"], EVERYTHING, workflow=8)
    assert blocks_of(grid) == [f"{DATASET}#{block}" for block in ("w7s1p1n0001", "w7s1p1n0002", "w8s1p1n0001")]


@pytest.mark.parametrize("step", ["add_dataset", "add_container", "attach_dids"])
def test_a_killed_put_leaves_no_block_outside_its_dataset(grid, step):
    with killed_after(Client, step):
        grid.put(["a"], EVERYTHING)
    grid.put(["a"], EVERYTHING)
    assert blocks_of(grid) == [f"{DATASET}#w1s1p1n0001"]


def test_three_equal_puts_at_once_all_succeed(grid):
    names, settings = numbered(6), grid.settings()
    with ThreadPoolExecutor(3) as pool:
        puts = [pool.submit(grid.put, names, EVERYTHING, settings, max_files=4) for _ in range(3)]
    assert [len(put.result()) for put in puts] == [6] * 3
    assert [len(grid.contents()[block]) for block in blocks_of(grid)] == [4, 2]
    assert_stored_once(grid.files, names)


def test_a_daily_export_goes_to_a_webdav_rse_in_the_scope_cms(grid, server):
    grid.client.add_scope(ACCOUNT, scope := "cms")
    grid.scope = scope
    day = make_files(grid.scratch / "day", ["part-0.csv", "_SUCCESS"])
    with webdav.webdav(grid.scratch / "dav", by_certificate=True) as door, pytest.MonkeyPatch.context() as patch:
        patch.setenv("X509_USER_PROXY", str(door.client_certificate))
        port = urlsplit(door.url).port
        use_storage(grid, server, scheme="https", hostname="127.0.0.1", port=port, prefix="/", impl="webdav")

        def deposit(**more):
            section = grid.section(ca=door.login["ca"], **more)
            settings = settings_in(grid.scratch, rucio=section, export_destination="/Popularity/Daily/USER")
            deposit_day(settings, "phedex", date(2024, 2, 29), str(day))

        with pytest.raises(CmspopError, match="lfn_prefix"):
            deposit()
        for _ in range(2):
            deposit(lfn_prefix="/store/test/")
    name = "/store/test/Popularity/Daily-phedex/USER/0/1/1/0001/phedex_20240229_w0_r1.csv"
    assert grid.contents() == {"/Popularity/Daily-phedex/USER#w0s1p1n0001": [name]}
    assert (door.files / name.lstrip("/")).read_bytes() == content_of("part-0.csv")


def test_mistakes_are_named_before_anything_is_created(grid, server):
    assert "CMS's Rucio needs a destination of the form /PRIMARY/PROCESSED/TIER" in refusal(*grid.command())
    with pytest.raises(CmspopError, match="tier in capitals"):
        grid.put(["a"], ["*:/TTJets/Skim-v1/user"])
    with pytest.raises(CmspopError, match=f"must be in {grid.store}"):
        grid.put(["a"], EVERYTHING, grid.settings(lfn_prefix=f"{grid.store}2"))
    use_storage(grid, server, scheme="davs", hostname="127.0.0.1", port=1, impl="gfal")
    assert f"the RSE {grid.rse} is reached through gfal, and Python cannot import gfal2" in refusal(*grid.command())
    assert grid.contents() == {}
