"""What jobs keep of a logical file name."""

import polars as pl

from cmspop.spark.keys import key_of

_USUAL_ENDING = len("00000000-0000-0000-0000-000000000000.root")
_FOLDER = "_folder"


def with_file_key(rows: pl.DataFrame, name: str, directory: bool = False) -> pl.DataFrame:
    """Replace a column of file names by `key`, and add their `directory` if it is asked for.

    The files of a folder get keys of one bucket. A block's files then meet, so sums by block shrink at once.
    `directory` is a hash of `/store/AREA/ERA/PRIMARY/TIER/VERSION/`, which the files of a dataset share.
    """
    keyed = rows.with_columns(_folder(pl.col(name)).alias(_FOLDER)).with_columns(key_of(pl.col(name), pl.col(_FOLDER)))
    if directory:
        # Matching is slow, and a dump lists the files of a folder together.
        runs = keyed[_FOLDER].rle_id()
        found = keyed[_FOLDER].filter(runs.is_first_distinct()).str.extract(r"^(?:/[^/]*){1,6}/", 0).hash()
        keyed = keyed.with_columns(directory=found.gather(runs))
    return keyed.drop(name, _FOLDER)


def _folder(name: pl.Expr) -> pl.Expr:
    """For a name of the usual length. Any other keeps some or all of its last part, and never loses a slash."""
    is_long_enough = ~name.str.tail(_USUAL_ENDING).str.contains("/", literal=True)
    return pl.when(is_long_enough).then(name.str.head(-_USUAL_ENDING)).otherwise(name)
