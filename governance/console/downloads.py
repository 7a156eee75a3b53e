from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing

from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header

from tenants.spreadsheets import csv_chunks

BYTE_ORDER_MARK = "\ufeff"  # Without it, Excel does not read the file as UTF-8.
Rows = Generator[Iterable[object]]


def csv_response(filename: str, header: Sequence[str], rows: Rows) -> StreamingHttpResponse:
    """Streamed, with formulas neutralised."""
    return StreamingHttpResponse(
        _chunks(header, rows), content_type="text/csv; charset=utf-8", headers=saved_as(filename)
    )


def saved_as(filename: str) -> dict[str, str]:
    return {"Content-Disposition": content_disposition_header(True, filename) or ""}


def _chunks(header: Sequence[str], rows: Rows) -> Iterator[str]:
    # Left to the garbage collector, an abandoned cursor may be closed in the middle of another query, and deadlock.
    with closing(rows):
        yield BYTE_ORDER_MARK
        yield from csv_chunks(header, rows)
