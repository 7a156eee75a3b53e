"""Wrapping a framework's methods. Its own hooks reach only the agent that they are given to, and not what that starts.

Outside a guard, a wrapped method behaves as before.
"""

import functools
import inspect
import weakref
from collections.abc import Callable
from typing import Any

from spendbrake import _scope

# Is given the plain function, and then its arguments.
Handler = Callable[..., Any]
_wrappers: weakref.WeakSet[Handler] = weakref.WeakSet()


def wrap(owner: Any, name: str, handler: Handler, *, always: bool = False) -> None:
    """`owner` is a class or a module. With `always`, the handler is called outside a guard too."""
    found = vars(owner)[name]
    # By `getattr`, another library's wrapper is given the chance to bind itself.
    plain = found.__func__ if isinstance(found, classmethod) else getattr(owner, name)
    if not callable(plain) or isinstance(found, staticmethod) or (inspect.isfunction(plain) and plain in _wrappers):
        return

    def call(*args: Any, **kwargs: Any) -> Any:
        return handler(plain, *args, **kwargs) if always or _scope.current.get() else plain(*args, **kwargs)

    async def call_and_wait(*args: Any, **kwargs: Any) -> Any:
        return await call(*args, **kwargs)

    wrapper = functools.wraps(plain)(call_and_wait if inspect.iscoroutinefunction(plain) else call)
    _wrappers.add(wrapper)
    setattr(owner, name, classmethod(wrapper) if isinstance(found, classmethod) else wrapper)


def intercept(base: type, **handlers: Handler) -> None:
    """Wraps these methods in the class and in each subclass, also in those that are yet to be defined."""

    def wrap_methods(kind: type) -> None:
        for name, handler in handlers.items():
            if owner := next((each for each in kind.__mro__ if name in vars(each)), None):
                wrap(owner, name, handler)

    def on_subclass(kind: type, /, **options: Any) -> None:
        if earlier:
            earlier.__func__(kind, **options)
        else:
            super(base, kind).__init_subclass__(**options)  # type: ignore[arg-type]
        wrap_methods(kind)

    earlier = vars(base).get("__init_subclass__")
    base.__init_subclass__ = classmethod(on_subclass)  # type: ignore[method-assign,assignment]
    family = [base]
    for kind in family:
        wrap_methods(kind)
        family += kind.__subclasses__()


def is_a(value: Any, *names: str) -> bool:
    """As `isinstance`, for classes of packages that may not be installed."""
    return any(kind.__name__ in names for kind in type(value).__mro__)
