"""How a guard's errors get out through a framework."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager

from spendbrake._errors import BadRequest, SpendbrakeError


def unbounded(what: str, remedy: str) -> BadRequest:
    return BadRequest(f"The guard cannot bound {what}. {remedy}", "unbounded")


@contextmanager
def raised_as(*bases: type) -> Iterator[None]:
    """Makes our errors also kinds that a library passes on, instead of wrapping, retrying or swallowing them."""
    try:
        yield
    except SpendbrakeError as error:
        if all(isinstance(error, base) for base in bases):
            raise
        ours = next(kind for kind in type(error).__mro__ if SpendbrakeError in kind.__bases__)
        raise _mixed(ours, bases)(*error.args).with_traceback(error.__traceback__) from error.__cause__


@functools.cache
def _mixed(ours: type, theirs: tuple[type, ...]) -> type[Exception]:
    members = {"__module__": "spendbrake", "__reduce__": lambda self: (ours, self.args)}
    return type(ours.__name__, (ours, *theirs), members)
