"""Tables as CSV files that are safe to open in a spreadsheet."""

from collections.abc import Iterator

import polars as pl
from fastapi.responses import StreamingResponse

from cmspop_airflow.web.rendering import attachment

# In many languages a spreadsheet splits lines at semicolons, so a cell can begin after one too.
_FORMULA = r'(^|[;\t\r\n])([\s"]*[=+\-@])'
_NEGATIVE = r"^-[0-9.]+$"
_ROWS_AT_ONCE = 5000  # Airflow compresses each piece in the loop that also answers its tasks.


def csv_download(table: pl.DataFrame, name: str) -> StreamingResponse:
    cell = pl.col(pl.String)
    as_text = pl.when(cell.str.contains(_NEGATIVE)).then(cell).otherwise(cell.str.replace_all(_FORMULA, "${1}'${2}"))

    def pieces() -> Iterator[str]:
        yield table.clear().write_csv()
        for rows in table.iter_slices(_ROWS_AT_ONCE):
            yield rows.with_columns(as_text).write_csv(include_header=False)

    return StreamingResponse(pieces(), media_type="text/csv", headers=attachment(name))
