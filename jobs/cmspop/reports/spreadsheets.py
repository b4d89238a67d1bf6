"""Tables that are opened in spreadsheets, where a name must not run as a formula."""

import polars as pl

# In many languages a spreadsheet splits lines at semicolons, so a cell can begin after one too.
_FORMULA = r'(^|[;\t\r\n])([\s"]*[=+\-@])'
_NEGATIVE = r"^-[0-9.]+$"


def without_formulas(table: pl.DataFrame) -> pl.DataFrame:
    cell = pl.col(pl.String)
    as_text = cell.str.replace_all(_FORMULA, "${1}'${2}")
    return table.with_columns(pl.when(cell.str.contains(_NEGATIVE)).then(cell).otherwise(as_text))
