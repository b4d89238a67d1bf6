"""Days side by side: a row for each key, and a column of amounts for each day."""

from datetime import date

import polars as pl


def column(day: date) -> str:
    return day.isoformat()


class Grid:
    """A key is stored once, however many days have it. Its amount is null on a day that lacks it."""

    def __init__(self, keys: pl.DataFrame, amounts: dict[date, pl.Series]) -> None:
        self.keys, self.amounts = keys, amounts

    def number(self, rows: pl.LazyFrame) -> pl.DataFrame:
        """The rows, with `id`, a position in `keys`, in place of their key. New keys are added."""
        names, is_known = self.keys.columns, pl.col("id").is_not_null()
        rows = rows.join(self.keys.lazy().with_row_index("id"), names, how="left", build_side="force_right").cache()
        known, new = pl.collect_all([rows.filter(is_known).drop(names), rows.filter(~is_known)], engine="streaming")
        if new.is_empty():
            return known
        # Days list their keys in much the same order. Keeping it makes later joins a third faster.
        added = new.select(names).unique(maintain_order=True)
        numbered = new.drop("id").join(added.with_row_index("id", len(self.keys)), names, nulls_equal=True)
        # Copied, or the names would keep alive every buffer that they were parsed into.
        self.keys = pl.concat([self.keys, added.with_columns(pl.col(pl.String) + "")])
        return pl.concat([known, numbered.select(known.columns)])

    def put(self, day: date, rows: pl.DataFrame) -> None:
        """`rows` has `id` and `amount`. Rows with one id are summed."""
        amounts = self._nulls(len(self.keys)).scatter(rows["id"], rows["amount"])
        if amounts.count() < len(rows):
            sums = rows.group_by("id").agg(pl.sum("amount"))
            amounts.scatter(sums["id"], sums["amount"])
        if len(rows):
            self.amounts[day] = amounts

    def frame(self) -> pl.DataFrame:
        """Without the keys that no day has any more."""
        if not self.amounts:
            return self.keys.clear()
        days = {
            column(day): pl.concat([amounts, self._nulls(len(self.keys) - len(amounts))], rechunk=True)
            for day, amounts in sorted(self.amounts.items())
        }
        return self.keys.rechunk().with_columns(**days).filter(pl.any_horizontal(pl.col(list(days)).is_not_null()))

    @staticmethod
    def _nulls(count: int) -> pl.Series:
        return pl.Series(dtype=pl.Int64).clear(count)
