import io
import json
import logging
from types import SimpleNamespace

import pytest

from governance import logs

RUN_ID = "01923456-789a-7bcd-8ef0-123456789abc"


@pytest.fixture(params=[logs.JsonLines, logs.Plain])
def log(request):
    """A logger, and the stream that it writes to."""
    stream = io.StringIO()
    handler = logging.StreamHandler(stream)
    handler.setFormatter(request.param())
    logger = logging.Logger("governance.example")
    logger.addHandler(handler)
    return logger, stream


@pytest.mark.parametrize(
    "text",
    [
        "key sb_admin_hunter2",
        "Authorization: Bearer hunter2",
        "postgres://user:hunter2@db/name",
        "postgres://user:p@hunter2@db/name",
        "host=db password=hunter2",
        "https://hooks.slack.com/services/T0/B0/hunter2",
        "https://example.com?token=hunter2",
        "/setup/hunter2",
        "/password/7/hunter2",
        "provider key sk-ant-hunter2",
        f"token hunter2{'a' * 30}",
    ],
)
def test_a_secret_reaches_no_part_of_a_line(log, text):
    logger, stream = log
    logger.error("Failed on %s", text, extra={"target": text, "run": RUN_ID}, exc_info=ValueError(text))
    assert "hunter2" not in stream.getvalue()
    assert RUN_ID in stream.getvalue()


def test_a_row_that_postgresql_quotes_is_left_out_of_a_traceback(log):
    logger, stream = log
    error = RuntimeError("The batch failed")
    error.__cause__ = ValueError("null value in column\nDETAIL: Failing row contains (my prompt)")
    logger.error("Failed", exc_info=error)
    assert "ValueError: null value in column" in stream.getvalue()
    assert "my prompt" not in stream.getvalue()


def test_a_failed_request_is_logged_by_its_route_and_not_its_path(log):
    logger, stream = log
    request = SimpleNamespace(path="/join/hunter2", resolver_match=SimpleNamespace(route="join/<token>"))
    logger.error("Internal Server Error: %s", request.path, extra={"request": request})
    assert "Internal Server Error: /join/<token>" in stream.getvalue()


def test_a_server_logs_json_lines_and_nothing_for_a_bad_request(server):
    server.client("sb_admin_wrong").get("/tenants")
    server.admin.get("/no-such-path")
    records = [json.loads(line) for line in server.log.splitlines() if line.startswith("{")]
    assert records
    assert all(record.keys() >= {"time", "level", "logger", "pid", "message"} for record in records)
    assert "no-such-path" not in server.log
    assert server.admin_key not in server.log
