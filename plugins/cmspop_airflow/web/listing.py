"""A table that a visitor can sort and page through. `table` in `controls.html` draws it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import polars as pl
from fastapi import Depends, HTTPException, Query

ROWS_PER_PAGE = 50


@dataclass(frozen=True)
class Column:
    name: str
    title: str
    kind: Literal["dataset", "size", "number", "day", "word", "text", "names"] = "word"
    if_null: str = ""

    @property
    def is_sortable(self) -> bool:
        return self.kind != "names"

    @property
    def first_sort(self) -> str:
        """Amounts start with the largest."""
        return f"-{self.name}" if self.kind in ("size", "number") else self.name


@dataclass(frozen=True)
class SortAndPage:
    sort: str = ""  # A column's name, after a minus for descending order.
    page: Annotated[int, Query(ge=1)] = 1


Position = Annotated[SortAndPage, Depends()]


class Listing:
    """`table` is all rows in the order asked for, as a download needs them. `rows` are those of one page."""

    def __init__(self, table: pl.DataFrame, columns: Sequence[Column], position: Position, usual_sort: str) -> None:
        sort = position.sort or usual_sort
        sortable = {column.name: column for column in columns if column.is_sortable}
        if (name := sort.removeprefix("-")) not in sortable:
            raise HTTPException(400, f"This table cannot be sorted by {name!r}, only by {', '.join(sortable)}")
        self.columns, self.sorted_by, self.is_descending = columns, sortable[name], name != sort
        # Ties keep the report's own order. An unknown day sorts as the oldest.
        self.table = table.sort(name, descending=self.is_descending, nulls_last=self.is_descending, maintain_order=True)
        self.pages = max(1, math.ceil(len(table) / ROWS_PER_PAGE))
        self.page = min(position.page, self.pages)  # A bookmarked list may have shrunk.
        self.skipped = (self.page - 1) * ROWS_PER_PAGE
        self.rows: list[dict[str, Any]] = self.table.slice(self.skipped, ROWS_PER_PAGE).to_dicts()

    def next_sort(self, column: Column) -> str:
        """What a click on the column's title asks for."""
        if column != self.sorted_by:
            return column.first_sort
        return column.name if self.is_descending else f"-{column.name}"
