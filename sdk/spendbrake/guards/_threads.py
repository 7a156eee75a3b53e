"""A guard follows its run into threads, which Python starts with an empty context."""

import functools
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from spendbrake import _scope
from spendbrake.guards._intercept import Handler, wrap


def install() -> None:
    wrap(threading.Thread, "start", _start)
    wrap(ThreadPoolExecutor, "submit", _submit)


def _start(start: Handler, thread: Any) -> None:
    thread.run = _in_this_scope(thread.run)
    start(thread)


def _submit(submit: Handler, pool: ThreadPoolExecutor, work: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    work = _in_this_scope(work)
    with _scope.entered(None):  # The pool may start a thread now, and that will serve other runs too.
        return submit(pool, work, *args, **kwargs)


def _in_this_scope(work: Callable[..., Any]) -> Callable[..., Any]:
    return functools.partial(_run_in, _scope.current.get(), work)


def _run_in(scope: _scope.Scope | None, work: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    with _scope.entered(scope):
        return work(*args, **kwargs)
