"""The keep file and the target, as people type them."""

import polars as pl
import pytest

from cmspop.errors import CmspopError
from cmspop.reports.free_layout import parse_size
from cmspop.reports.keep_list import match_keep_list, read_keep_list

A, B = "/Muon/Run2024C-v1/AOD", "/Jets/Run2024C-v1/MINIAOD"


def read(tmp_path, content):
    (path := tmp_path / "keep.txt").write_bytes(content.encode() if isinstance(content, str) else content)
    return read_keep_list(str(path))


@pytest.mark.parametrize(
    "text",
    [
        f"{A}\n{B}\n",
        f"\ufeff{A}\r\n\r\n{B}",
        f"{A}\r{B}\r",
        f"# thesis, until June /X/Y/Z\n  {A}  # Ann's\n\t{B}#for Bob\n#/Not/This/ONE",
        f"cms:{A}#0123-abcd\ndataset={B}/",
        f'"{A}",\n\u201c{B}\u201d;\u00a0',
        f"{A}, {B}",
        f"- {A}\n* {B}\u200b\n{A}",
        f"dataset,bytes,reason\n{A},12,a rule is locked\n{B},7,cmssw 180/180; eos 179/180\n,,\n",
    ],
)
def test_a_keep_file_is_read_however_it_was_typed(tmp_path, text):
    assert read(tmp_path, text) == [A, B]


@pytest.mark.parametrize(
    "line",
    ["Muon", "Muon*", "/Muon/Run2024C-v1", "/Muon/Run 2024/AOD", f"{A}{B}", f"{A} {B[1:]}", "/Muon/Run?/*", "/*/*/*/*"],
)
def test_a_line_that_can_keep_nothing_is_refused(tmp_path, line):
    with pytest.raises(CmspopError, match=r"keep\.txt, line 2: "):
        read(tmp_path, f"{B}\n{line}\n")


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le"])
def test_another_encoding_is_refused(tmp_path, encoding):
    with pytest.raises(CmspopError, match=r"keep\.txt"):
        read(tmp_path, A.encode(encoding))


def test_only_the_star_is_special_and_case_is_ignored():
    names = pl.Series([A, B, "/MuonEG/Run2024C-v1/AOD", "/A.B/C/RAW", "/AxB/C/RAW", "/Jets/Run2024C-v1/MINIAODSIM"])
    kept, unmatched = match_keep_list([A.lower(), "*/MINIAOD", "/A.B/*", "/Muon/Run2024C-v2/AOD", "/Tau*"], names)
    assert set(kept) == {A, B, "/A.B/C/RAW"}
    assert unmatched == ["/Muon/Run2024C-v2/AOD", "/Tau*"]


def test_sizes_are_decimal():
    sizes = {"500TB": 500 * 10**12, " 1.1 pb": 11 * 10**14, "2T": 2 * 10**12, "1TiB": 2**40, "7": 7, "7 B": 7}
    assert {text: parse_size(text) for text in sizes} == sizes
    for text in ["", "TB", "0TB", "-1TB", "1,5TB", "5 TB please", "95%", "9999PB"]:
        with pytest.raises(CmspopError, match="size"):
            parse_size(text)
