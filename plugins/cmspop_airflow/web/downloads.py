"""Tables as CSV files that are safe to open in a spreadsheet."""

from collections.abc import Iterator

import polars as pl
from fastapi.responses import StreamingResponse

from cmspop.reports.spreadsheets import without_formulas
from cmspop_airflow.web.rendering import attachment

_ROWS_AT_ONCE = 5000  # Airflow compresses each piece in the loop that also answers its tasks.


def csv_download(table: pl.DataFrame, name: str) -> StreamingResponse:
    def pieces() -> Iterator[str]:
        yield table.clear().write_csv()
        for rows in table.iter_slices(_ROWS_AT_ONCE):
            yield without_formulas(rows).write_csv(include_header=False)

    return StreamingResponse(pieces(), media_type="text/csv", headers=attachment(name))
