"""Which guard governs the code that is running, and which hold it runs inside. Tasks inherit both."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple


class Sender(NamedTuple):
    """A framework's model that is making its requests."""

    uncapped: bool = False  # Any output cap in them is the framework's, and not its user's.
    provider: str | None = None
    model: str | None = None  # For a request that names none, as with a stored prompt.


class Scope(NamedTuple):
    meters: Any  # The guard's.
    outer: Scope | None = None  # What applies again after the guard's block.
    hold: Any = None  # The innermost one.
    sender: Sender | None = None


current: ContextVar[Scope | None] = ContextVar("spendbrake_scope", default=None)


@contextmanager
def entered(scope: Scope | None) -> Iterator[None]:
    """Uses no token, since a framework may leave a block in another context than it entered."""
    before = current.get()
    current.set(scope)
    try:
        yield
    finally:
        current.set(before)


def hold() -> Any:
    """The innermost one around the caller, inside a guard. A task that outlives it is no longer covered by it."""
    scope = current.get()
    return scope.hold if scope and scope.hold and not scope.hold.ended else None


def is_in_a_tool() -> bool:
    return bool(hold() and hold().tool)


def changed(**changes: Any) -> Scope | None:
    """The present scope with these changes. Outside a guard there is none."""
    scope = current.get()
    return scope and scope._replace(**changes)
