"""What the three guards have in common: a run, options, and a block in which everything is governed."""

import functools
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Self

from spendbrake import _scope
from spendbrake._run import AsyncRun, Run
from spendbrake._scope import Scope
from spendbrake.guards import _http, _threads
from spendbrake.guards._meter import Meters
from spendbrake.guards._prompt import Bounds


class BaseGuard:
    def __init__(
        self, run: Run | AsyncRun, *, count_tokens: Callable[[str], int] | None = None, unseen_tokens: int | None = None
    ) -> None:
        super().__init__()
        self._meters = Meters(run, Bounds(count_tokens, unseen_tokens))

    def _governing(self) -> AbstractContextManager[None]:
        return _scope.entered(self._new_scope())

    def _new_scope(self) -> Scope:
        """A sub-agent with a guard of its own for the same run is still inside the hold of the tool that runs it."""
        outer = _scope.current.get()
        return Scope(self._meters, outer, outer.hold if outer and outer.meters.run is self._meters.run else None)

    def __enter__(self) -> Self:
        _scope.current.set(self._new_scope())
        return self

    def __exit__(self, *_: object) -> None:
        scope = _scope.current.get()
        _scope.current.set(scope and scope.outer)

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, *_: object) -> None:
        self.__exit__()


def watch_framework(package: str) -> None:
    """From now on a guard sees the requests of this package, and of those whose names begin with it and `_`."""
    _http.FRAMEWORKS.add(package)
    _install()


@functools.cache
def _install() -> None:
    _http.install()
    _threads.install()
