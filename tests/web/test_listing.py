import random
from datetime import date

import polars as pl
import pytest

from cmspop_airflow.web.listing import ROWS_PER_PAGE, Column, Listing, SortAndPage

COLUMNS = [Column("bytes", "Size", "size"), Column("last_read", "Last use", "day")]


@pytest.mark.parametrize("seed", range(8))
def test_the_pages_hold_every_row_once_and_in_order(seed):
    dice = random.Random(seed)
    days = [None, date(2016, 1, 1), date(2017, 1, 1)]
    count = dice.choice([1, 50, 51, 149])
    rows = [{"id": n, "bytes": dice.randrange(5), "last_read": dice.choice(days)} for n in range(count)]
    for sort in ("bytes", "-bytes", "last_read", "-last_read"):
        name = sort.removeprefix("-")
        rank = (lambda row: row["bytes"]) if name == "bytes" else (lambda row: days.index(row["last_read"]))
        pages = [Listing(pl.DataFrame(rows), COLUMNS, SortAndPage(sort, page), "bytes") for page in range(1, 5)]
        last = pages[0].pages
        assert [row for page in pages[:last] for row in page.rows] == sorted(rows, key=rank, reverse=sort != name)
        assert all(len(page.rows) == ROWS_PER_PAGE for page in pages[: last - 1])
        assert pages[-1].rows == pages[last - 1].rows != []
