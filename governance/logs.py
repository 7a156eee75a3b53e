"""Log lines: plain on a terminal, JSON elsewhere, and free of secrets either way."""

import json
import logging
import re
import traceback
from datetime import UTC, datetime
from typing import Any

MAX_MESSAGE_LENGTH = 1000
STANDARD_FIELDS = {*vars(logging.makeLogRecord({})), "message", "asctime", "color_message"}
UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}(?![\w-])"
SECRETS = [
    # Only a URL's host is kept: its user part holds passwords, and a webhook's path is its key.
    (re.compile(r"(://)(?:[^\s/]*@)?([^\s/?'\"]*)[^\s'\"]*"), r"\1\2"),
    (
        re.compile(r"(/(?:setup|password|sign-in/demo)/|\bBearer |\bpassword=|\bsb_[a-z]+_|\bsk-)[^\s'\"]+"),
        r"\1[hidden]",
    ),
    # Anything else that looks like a token. A UUID is the id of a run or a hold, and stays.
    (re.compile(rf"(?<![\w-])(?!{UUID})(?=[\w-]*\d)[\w-]{{32,}}"), "[hidden]"),
]


def redact(text: str) -> str:
    text = text[:MAX_MESSAGE_LENGTH]
    for pattern, replacement in SECRETS:
        text = pattern.sub(replacement, text)
    return text


def describe(error: BaseException) -> str:
    """A traceback with only the first line of each message: PostgreSQL quotes whole rows on the later ones."""
    parts = []
    link: traceback.TracebackException | None = traceback.TracebackException.from_exception(error)
    while link:
        summary = next(link.format_exception_only()).partition("\n")[0]
        parts.append("".join(link.stack.format()) + redact(summary))
        link = link.__cause__ or link.__context__
    return "\nwhich led to\n".join(reversed(parts))


def fields(record: logging.LogRecord) -> dict[str, Any]:
    """The message, the scalars among the record's `extra`, and its traceback."""
    message = record.getMessage()
    request: Any = getattr(record, "request", None)
    if match := getattr(request, "resolver_match", None):
        message = message.replace(request.path, f"/{match.route}")  # A path may hold a one-time token.
    found: dict[str, Any] = {"message": redact(message)}
    for name, value in vars(record).items():
        if name not in STANDARD_FIELDS and isinstance(value, str | int | float):
            found[name] = redact(value) if isinstance(value, str) else value
    if record.exc_info and record.exc_info[1]:
        found["traceback"] = describe(record.exc_info[1])
    return found


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        head = {"time": time, "level": record.levelname.lower(), "logger": record.name, "pid": record.process}
        return json.dumps(head | fields(record))


class Plain(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        found = fields(record)
        message, trace = found.pop("message"), found.pop("traceback", "")
        extras = "".join(f" {name}={value}" for name, value in found.items())
        return f"{self.formatTime(record, '%H:%M:%S')} {record.levelname.lower():7} {message}{extras}\n{trace}".strip()


def _is_a_fault(record: logging.LogRecord) -> bool:
    # Refusals and shed load come by the thousand. They are counted in the metrics instead.
    status = getattr(record, "status_code", 500)
    return status >= 500 and status != 503


def configuration(*, level: str, as_json: bool) -> dict[str, Any]:
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {"line": {"()": JsonLines if as_json else Plain}},
        "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "line"}},
        # Libraries log requests and their bodies below this level, so `level` applies to our own code only.
        "root": {"handlers": ["stderr"], "level": "WARNING"},
        "loggers": {
            **{name: {"level": level} for name in ("governance", "tenants", "flags")},
            "django": {"handlers": [], "level": "WARNING"},
            "django.request": {"filters": [_is_a_fault]},
            "django.security.csrf": {"level": "ERROR"},
            "axes": {"level": "ERROR"},
        },
    }
