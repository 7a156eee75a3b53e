"""A guard follows its run into threads, which Python starts with an empty context."""

import functools
import threading
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing.pool import Pool, ThreadPool
from typing import Any

from spendbrake import _scope
from spendbrake.guards._intercept import Handler, wrap

POOL_METHODS = ("apply_async", "map", "map_async", "starmap", "starmap_async", "imap", "imap_unordered")


def install() -> None:
    wrap(threading.Thread, "start", _start)
    wrap(ThreadPoolExecutor, "submit", _submit)
    wrap(Future, "add_done_callback", _add_done_callback)
    wrap(ProcessPoolExecutor, "submit", _starting_workers)
    wrap(Pool, "__init__", _starting_workers)
    for name in POOL_METHODS:
        wrap(Pool, name, _hand_out)


def _start(start: Handler, thread: Any) -> None:
    thread.run = _in_this_scope(thread.run)
    start(thread)


def _starting_workers(plain: Handler, /, *args: Any, **kwargs: Any) -> Any:
    """A pool's threads and forked processes will serve other runs too, so they start with no guard."""
    return _run_in(None, plain, *args, **kwargs)


def _submit(submit: Handler, pool: ThreadPoolExecutor, work: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    return _starting_workers(submit, pool, _in_this_scope(work), *args, **kwargs)


def _add_done_callback(add: Handler, future: Future[Any], fn: Callable[..., Any]) -> None:
    add(future, _in_this_scope(fn))


def _hand_out(plain: Handler, pool: Pool, func: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    return plain(pool, _in_this_scope(func) if isinstance(pool, ThreadPool) else func, *args, **kwargs)


def _in_this_scope(work: Callable[..., Any]) -> Callable[..., Any]:
    return functools.partial(_run_in, _scope.current.get(), work)


def _run_in(scope: _scope.Scope | None, work: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    with _scope.entered(scope):
        return work(*args, **kwargs)
