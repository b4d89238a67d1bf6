import os

import pytest

from cmspop.errors import CmspopError
from cmspop.outputs.model import Series
from cmspop.outputs.patterns import Pattern, parse_pattern
from tests.outputs.support import make_files, settings_in

RUCIO = {"scope": "test", "rse": "DISK"}


@pytest.mark.parametrize(
    ("text", "first_dataset"),
    [
        ("*.root", "test:w12s3p4n0001"),
        ("*.root:NAME", "test:NAME-w12s3p4n0001"),
        ("*.root:https://door.example:2880/scratch/me", "https://door.example:2880/scratch/me/12/3/4/1"),
        (" *.root : HTTPS://Door.Example:443//a%20b/c d/ ", "https://door.example/a%20b/c%20d/12/3/4/1"),
        ("*.root:file:///no/such/../place:2/", "file:///no/place%3A2/12/3/4/1"),
        ("*.root:http://[::1]:8080", "http://[::1]:8080/12/3/4/1"),
    ],
)
def test_a_pattern_is_split_at_its_first_colon(tmp_path, text, first_dataset):
    pattern = parse_pattern(settings_in(tmp_path, rucio=RUCIO), text, 4)
    assert pattern.glob == "*.root"
    assert Series(pattern.storage, pattern.prefix, 12, 3, 4).dataset(1) == first_dataset


def test_numbers_go_on_after_9999():
    assert Series("rucio:test", "", 1, 1, 1).dataset(10000) == "test:w1s1p1n10000"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no glob"),
        ("https://door.example/data", "no glob"),
        ("*.root:", "no destination"),
        ("/data/*.root", "inside the folder"),
        ("../*.root", "inside the folder"),
        ("*.root:NAME", "`outputs.rucio`"),
        ("*.root:two words", "a Rucio name"),
        ("*.root:/data", "file:///PATH"),
        ("*.root:file://data/out", "file:///PATH"),
        ("*.root:root://door.example/data", "https://HOST/PATH"),
        ("*.root:http://door.example/data", "not encrypted"),
        ("*.root:https://door.example:port/", "not a URL"),
        ("*.root:https://door.example/data?authz=hunter2", r"`\?`"),
        ("*.root:https://me:hunter2@door.example/data", "`outputs.webdav`"),
    ],
)
def test_a_bad_pattern_is_refused_without_showing_secrets(tmp_path, text, cause):
    with pytest.raises(CmspopError, match=f"^output pattern 3: .*{cause}") as refusal:
        parse_pattern(settings_in(tmp_path), text, 3)
    assert "hunter2" not in str(refusal.value)


def test_a_glob_finds_what_the_shell_would(tmp_path):
    job = make_files(tmp_path / "job [1]", ["b.root", ".draft.root", "c.txt"])
    make_files(job / "deep.root", ["a.root"])
    assert Pattern("*.root", "", "").find(job) == [job / "b.root"]
    assert Pattern("**/*.root", "", "").find(job) == [job / "deep.root/a.root", job / "b.root"]


def test_files_that_cannot_be_stored_are_not_passed_over(tmp_path):
    make_files(tmp_path / "one", ["same.root"])
    make_files(tmp_path / "two", ["same.root"])
    (tmp_path / "gone.lnk").symlink_to("nothing")
    (tmp_path / os.fsdecode(b"caf\xe9.txt")).touch()
    for glob, cause in [("*/*.root", "the same name"), ("*.lnk", "neither a file"), ("*.txt", "not printable")]:
        with pytest.raises(CmspopError, match=cause):
            Pattern(glob, "", "").find(tmp_path)
