from collections.abc import Iterable, Sequence
from itertools import chain

from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header

from tenants.spreadsheets import csv_chunks

BYTE_ORDER_MARK = "\ufeff"  # Without it, Excel does not read the file as UTF-8.


def csv_response(filename: str, header: Sequence[str], rows: Iterable[Iterable[object]]) -> StreamingHttpResponse:
    """Streamed, with formulas neutralised. Pass rows lazily, as from `.iterator()`."""
    return StreamingHttpResponse(
        chain([BYTE_ORDER_MARK], csv_chunks(header, rows)),
        content_type="text/csv; charset=utf-8",
        headers={"Content-Disposition": content_disposition_header(True, filename) or ""},
    )
