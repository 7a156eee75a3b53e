"""What every connection needs for a commit to mean what the ledger's promises say."""

from typing import Any, Self

import psycopg
from psycopg.errors import Diagnostic

# These override the server's defaults and the URL. They are set after connecting, since a pooler refuses or drops them
# as start-up options.
SETTINGS = {
    "synchronous_commit": "on",
    "default_transaction_isolation": "read committed",
    "client_min_messages": "warning",
    "jit": "off",
}
NOT_REPLICATED = "the wait for the synchronous standby was cancelled, so the commit may not have reached it"


def statements(settings: dict[str, str]) -> list[str]:
    return [f"SET {name} = '{value}'" for name, value in settings.items()]


def says_not_replicated(notice: Diagnostic) -> bool:
    """When `pg_cancel_backend` ends a commit's wait for the standby, PostgreSQL only warns, and reports success."""
    return notice.source_function == "SyncRepWaitForLSN"


class Session(psycopg.Connection[Any]):
    """The connections in Django's pool."""

    _not_replicated = False

    @classmethod
    def connect(cls, conninfo: str = "", **options: Any) -> Self:
        session = super().connect(conninfo, **options)
        session.add_notice_handler(session._notice)
        try:
            session.execute(";".join(statements(SETTINGS)))
        except BaseException:
            session.close()
            raise
        return session

    def wait(self, *operation: Any, **options: Any) -> Any:
        """Every exchange with the server passes through here."""
        self._not_replicated = False
        result = super().wait(*operation, **options)
        if self._not_replicated:
            raise psycopg.OperationalError(NOT_REPLICATED)
        return result

    def _notice(self, notice: Diagnostic) -> None:
        self._not_replicated |= says_not_replicated(notice)
