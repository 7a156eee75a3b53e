"""A switch's key, as flags, traces and alerts name it: "global", "tenant:acme", "model:gpt-6-luna"."""

from collections.abc import Iterable

DEFAULT_MESSAGE = "This service is paused for now. Please try again later."


def switch_key(scope: str, name: str) -> str:
    return f"{scope}:{name}" if name else scope


def describe(scope: str, name: str) -> str:
    return f"{scope} {name!r}" if name else "everything"


def keys_covering(tenant: str | None, feature: str | None, model_names: Iterable[str] = ()) -> list[str]:
    """The keys of every switch that would stop such a call, widest first."""
    keys = ["global"]
    if feature:
        keys.append(f"feature:{feature}")
    if tenant:
        keys.append(f"tenant:{tenant}")
    keys += [f"model:{name}" for name in model_names]
    return keys
