"""Bad input fails the day with a message that names the cause, and the earlier output stays whole."""

import gzip
import json
import shutil

import pytest

from cmspop.demo.archive_writer import ArchiveWriter
from cmspop.demo.model import Access
from cmspop.demo.part_files import write_avro, write_monit
from tests.support.archives import DAY, FILE, contents, output, small_archive
from tests.support.commands import invoke

AAA = "project/monitoring/archive/xrootd/enr/gled/2017/02/01"
EOS = "project/monitoring/archive/eos/logs/reports/cms/2017/02/01"
CMSSW = "project/awg/cms/cmssw-popularity/avro-snappy/year=2017/month=2/day=1"
DBS = "project/awg/cms/CMS_DBS3_PROD_GLOBAL/current"
PHEDEX = "project/awg/cms/phedex/block-replicas-snapshots/csv/time=2017-02-01_03h00m00s"


@pytest.fixture(scope="module")
def done_day(spark, tmp_path_factory):
    root = tmp_path_factory.mktemp("done")
    small_archive(root, reads=50)
    invoke("aggregate", "--root", root, "--date", DAY)
    return root


def edit(name, change):
    return lambda root: (root / name).write_bytes(change((root / name).read_bytes()))


def flip(position):
    return lambda content: content[:position] + bytes([content[position] ^ 0x55]) + content[position + 1 :]


def add_part(folder, *payloads):
    lines = "".join(json.dumps({"data": data}) + "\n" for data in payloads)
    return lambda root: (root / folder / "part-00009.json.gz").write_bytes(gzip.compress(lines.encode()))


def add_file(name, content):
    return lambda root: (root / name).write_bytes(content)


def add_twin(name, change):
    original = f"{AAA}/part-00000.json.gz"
    return lambda root: (root / AAA / name).write_bytes(change(gzip.decompress((root / original).read_bytes())))


DAMAGES = {
    "truncated gzip": (edit(f"{AAA}/part-00000.json.gz", lambda b: b[:-12]), "part-00000.json.gz is truncated"),
    "corrupt gzip": (edit(f"{EOS}/part-00001.json.gz", flip(-6)), "part-00001.json.gz is corrupt"),
    "truncated Avro": (edit(f"{CMSSW}/part-m-00000.avro", lambda b: b[:-30]), "part-m-00000.avro is truncated"),
    "corrupt Avro": (edit(f"{CMSSW}/part-m-00001.avro", flip(-60)), "part-m-00001.avro is corrupt"),
    "not Avro": (edit(f"{CMSSW}/part-m-00001.avro", lambda b: b"text"), "no Avro header"),
    "empty stream": (lambda root: write_monit(root / AAA, []), "aaa: nothing was counted"),
    "nothing catalogued": (lambda root: ArchiveWriter(root).aaa(DAY, [Access("/store/x")]), "1 not in the DBS dump"),
    "AAA renames its file name": (add_part(AAA, {"lfn": FILE}), "lack the field file_lfn in"),
    "EOS renames its file name": (add_part(EOS, {"file": FILE, "rb": "1"}), f"{EOS}/part-00009.json.gz"),
    "CMSSW renames its file name": (lambda root: write_avro(root / CMSSW, {"LFN": "string"}, [[FILE]]), "FILE_LFN"),
    "truncated FILES": (edit(f"{DBS}/FILES/part-m-00000", lambda b: b[:-5]), "FILES/part-m-00000 is truncated"),
    "short row in FILES": (
        edit(f"{DBS}/FILES/part-m-00000", lambda b: b + b"9,/store/x\n"),
        "17 columns and another 2",
    ),
    "text for an id": (edit(f"{DBS}/BLOCKS/part-m-00000", lambda b: b"x" + b), "column 1 holds a value of the wrong"),
    "file listed twice": (edit(f"{DBS}/FILES/part-m-00000", lambda b: b + b), "lists a file twice"),
    "dataset listed twice": (edit(f"{DBS}/DATASETS/part-m-00000", lambda b: b + b), "lists a dataset twice"),
    "dataset lost": (edit(f"{DBS}/DATASETS/part-m-00000", lambda b: b""), "lacks dataset 1"),
    "block lost": (edit(f"{DBS}/BLOCKS/part-m-00000", lambda b: b""), "lacks block 1"),
    "gzip of 0 bytes": (add_file(f"{AAA}/part-00020.json.gz", b""), "part-00020.json.gz is truncated: it has 0 bytes"),
    "Avro of 0 bytes": (edit(f"{CMSSW}/part-m-00001.avro", lambda b: b""), "part-m-00001.avro is truncated: it has 0"),
    "Parquet": (add_file(f"{AAA}/part-00020.snappy.parquet", b"PAR1\n"), "snappy.parquet is in the format Parquet"),
    "LZ4": (add_file(f"{AAA}/part-00020.lz4", b"\0\n"), "part-00020.lz4 is in the format LZ4"),
    "Snappy": (add_file(f"{AAA}/part-00020.snappy", b"\0\n"), "part-00020.snappy is in the format Hadoop's Snappy"),
    "gap in Sqoop's numbers": (lambda root: (root / CMSSW / "part-m-00000.avro").unlink(), "part-m-00000 is missing"),
    "plain twin": (add_twin("part-00000.json", bytes), "part-00000.json.gz hold the same records"),
    "twin in another order": (
        add_twin("other.json", lambda text: b"".join(text.splitlines(keepends=True)[::-1])),
        "other.json and ",
    ),
    "last part gone": (lambda root: (root / AAA / "part-00001.json.gz").unlink(), "part-00001.json.gz is gone since"),
}


@pytest.mark.parametrize("name", DAMAGES)
def test_damage(done_day, tmp_path, name):
    root = shutil.copytree(done_day, tmp_path / "root")
    damage, cause = DAMAGES[name]
    damage(root)
    message = invoke("aggregate", "--root", root, "--date", DAY, code=65)
    assert cause in message
    assert message.count("\n") == 1
    assert "CN=" not in message
    assert contents(output(root)) == contents(output(done_day))
    assert sorted(path.name for path in output(root).parent.iterdir()) == [".01.failed.json", "01"]


def state(root):
    [day] = json.loads(invoke("status", "--root", root, "--date", DAY, "--dag", "cms_popularity", "--json"))
    return day


@pytest.mark.parametrize(
    ("mended", "other"),
    [
        ("truncated gzip", "corrupt Avro"),
        ("corrupt Avro", "nothing catalogued"),
        ("nothing catalogued", "EOS renames its file name"),
        ("gap in Sqoop's numbers", "plain twin"),
    ],
)
def test_two_streams_are_damaged_and_one_is_mended(done_day, tmp_path, mended, other):
    root = shutil.copytree(done_day, tmp_path / "root")
    shutil.rmtree(output(root))
    for name in (mended, other):
        DAMAGES[name][0](root)
    message = invoke("aggregate", "--root", root, "--date", DAY, code=65)
    assert DAMAGES[mended][1] in message
    folder = CMSSW if "Avro" in mended or "Sqoop" in mended else AAA
    shutil.copytree(done_day / folder, root / folder, dirs_exist_ok=True)
    day = state(root)
    assert day["state"] == "failed"
    assert DAMAGES[other][1] in day["failure"]
    assert DAMAGES[mended][1] not in day["failure"]


def test_force_counts_a_day_without_the_part_that_is_gone(done_day, tmp_path):
    root = shutil.copytree(done_day, tmp_path / "root")
    DAMAGES["last part gone"][0](root)
    assert "aaa: 25 records" in invoke("aggregate", "--root", root, "--date", DAY, "--force")


def test_one_unreadable_file_fails_a_day_that_is_under_one_percent(done_day, tmp_path):
    root = shutil.copytree(done_day, tmp_path / "root")
    ArchiveWriter(root).aaa(DAY, [Access(FILE)] * 1000)
    add_part(AAA, {"lfn": FILE}, {"lfn": FILE}, {"file_lfn": FILE})(root)
    message = invoke("aggregate", "--root", root, "--date", DAY, "--streams", "aaa", "--force", code=65)
    assert "2 of one file's 3 records are unreadable" in message
    assert "part-00009.json.gz" in message


@pytest.mark.parametrize(
    ("lost", "cause"),
    [
        (DBS, "DBS: no complete dump"),
        (PHEDEX, "PhEDEx: no"),
        (EOS, "eos: absent"),
        (f"{DBS}/FILES/part-m-00000", "part-m-00000 is missing"),
    ],
)
def test_missing_input(done_day, tmp_path, lost, cause):
    root = shutil.copytree(done_day, tmp_path / "root")
    (root / lost).rename(tmp_path / "lost")
    assert cause in invoke("aggregate", "--root", root, "--date", DAY, code=1)
    assert contents(output(root)) == contents(output(done_day))


def test_an_input_that_cannot_be_opened_is_named(done_day, tmp_path):
    root = shutil.copytree(done_day, tmp_path / "root")
    (root / AAA / "part-00009.json.gz").symlink_to(tmp_path / "unmounted")
    assert "part-00009.json.gz is a link to nothing" in invoke("aggregate", "--root", root, "--date", DAY, code=1)
    assert contents(output(root)) == contents(output(done_day))
