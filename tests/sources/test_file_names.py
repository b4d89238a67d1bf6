"""A file's key depends on its name alone, and its directory on the first six parts of that."""

import random
from collections import defaultdict

import polars as pl
import pytest

from cmspop.sources.file_names import with_file_key
from cmspop.spark.keys import bucket_of


def keyed(names):
    return with_file_key(pl.DataFrame({"name": names, "text": names}), "name", directory=True)


@pytest.mark.parametrize("seed", range(5))
def test_keys_and_directories_tell_apart_exactly_what_differs(seed):
    dice = random.Random(seed)

    def name():
        folders = dice.choices(["a", "é" * 30], k=dice.randrange(9))
        return "/".join(["", *folders, dice.choice("xyü") * dice.choice([1, 40, 41, 42, 90])])

    names = [name() for _ in range(2000)]
    found = pl.concat([keyed(names), keyed(sorted(names))])
    assert found.select("key", "text").n_unique() == found["key"].n_unique() == len(set(names))
    hashes = defaultdict(set)
    for text, directory in found.select("text", "directory").rows():
        hashes[tuple(text.split("/")[1:-1][:6])].add(directory)
    assert [len(each) for each in hashes.values()] == [1] * found["directory"].n_unique()


def test_the_files_of_a_folder_meet_and_folders_are_spread():
    names = [f"/store/mc/Era/P/AOD/v1/{folder}/{file:036}.root" for folder in range(200) for file in range(5)]
    placed = keyed(names).select(folder=pl.int_range(pl.len()) // 5, bucket=bucket_of("key", 7))
    assert (placed.n_unique(), placed["bucket"].n_unique()) == (200, 7)
