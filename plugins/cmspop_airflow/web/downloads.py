"""Files to save. `page.js` takes the name of each from its header."""

import mimetypes
import re
from collections.abc import Iterator

import polars as pl
from fastapi.responses import StreamingResponse

from cmspop.reports.spreadsheets import without_formulas
from cmspop_airflow.web.rendering import HEADERS

# Airflow compresses each piece in the loop that also answers its tasks.
_ROWS_AT_ONCE, _BYTES_AT_ONCE = 5000, 2**19


def csv_download(table: pl.DataFrame, name: str) -> StreamingResponse:
    """Safe to open in a spreadsheet."""

    def pieces() -> Iterator[str]:
        yield table.clear().write_csv()
        for rows in table.iter_slices(_ROWS_AT_ONCE):
            yield without_formulas(rows).write_csv(include_header=False)

    return _attachment(pieces(), name)


def file_download(content: bytes, name: str) -> StreamingResponse:
    pieces = (content[start : start + _BYTES_AT_ONCE] for start in range(0, len(content), _BYTES_AT_ONCE))
    return _attachment(pieces, name)


def _attachment(pieces: Iterator[str | bytes], name: str) -> StreamingResponse:
    safe_name = re.sub(r"[^A-Za-z0-9_.-]", "_", name)  # It may hold a site or tier that the user typed.
    headers = HEADERS | {"Content-Disposition": f'attachment; filename="{safe_name}"'}
    return StreamingResponse(pieces, media_type=mimetypes.guess_type(name)[0], headers=headers)
