"""What one section of the file must say about its kind of thing."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from django.db import models

from governance.manifest.document import Fields, Mistake
from tenants.errors import Problem

Values = dict[str, Any]
Columns = dict[str, "models.Field[Any, Any]"]


class Stored(NamedTuple):
    """One thing as it is now, under the file's names and with its secrets."""

    pk: Any
    values: Values


class Entry(NamedTuple):
    """One thing as the file gives it."""

    values: Values
    source: Fields
    unset: list[str]  # Environment variables that it names and that have no value.


class Change(NamedTuple):
    entry: Entry
    old: Stored | None

    @property
    def values(self) -> Values:
        """Only those that differ."""
        given = self.entry.values
        return {name: v for name, v in given.items() if self.old is None or self.old.values.get(name) != v}


class Section(ABC):
    name: str
    columns: Columns  # Each field that an entry may have, with the model field that reads its text.
    required: tuple[str, ...] = ("slug",)
    secrets: tuple[str, ...] = ()  # Given as NAME_env, the name of an environment variable.
    is_list = True

    @abstractmethod
    def stored(self) -> Iterable[Stored]: ...

    @abstractmethod
    def save(self, actor: str, changes: Sequence[Change]) -> None: ...

    def keys(self, values: Values) -> Sequence[Hashable | None]:
        """What makes an entry the same thing as a stored one, the surest first. None matches nothing."""
        return [values["slug"]]

    def may_match(self, values: Values, old: Values) -> bool:
        return True

    def label(self, values: Values) -> str:
        return str(values["slug"])

    def normalised(self, values: Values) -> Values:
        """An entry's values as they would be stored, where that matters for its keys. It may raise a Problem."""
        return values

    def in_effect(self, entries: list[Entry]) -> list[Entry]:
        return entries

    def exported(self, values: Values) -> Values | None:
        """None leaves it out of the file."""
        return values

    def is_removable(self, values: Values) -> bool:
        return True

    def remove(self, actor: str, old: Stored) -> None:
        """Needed unless nothing is removable."""
        raise NotImplementedError


class OneByOne(Section):
    @abstractmethod
    def save_one(self, actor: str, change: Change) -> None: ...

    def save(self, actor: str, changes: Sequence[Change]) -> None:
        for change in changes:
            with blamed_on(change.entry.source):
                self.save_one(actor, change)


def columns_of(model: type[models.Model], *names: str, **others: models.Field[Any, Any]) -> Columns:
    """The model's own fields, apart from `others`."""
    own: dict[str, Any] = {field.name: field for field in model._meta.fields}
    return {name: others.get(name) or own[name] for name in names} | others


def without(values: Values, *names: str) -> Values:
    return {name: value for name, value in values.items() if name not in names}


@contextmanager
def blamed_on(source: Fields, key: str = "") -> Iterator[None]:
    """Gives a service's Problem the line of the field that it names, or else of `key`, or else of the entry."""
    try:
        yield
    except Problem as problem:
        raise located(problem, source, key) from None


def located(problem: Problem, source: Fields, key: str = "") -> Problem:
    if isinstance(problem, Mistake) or problem.code == "unavailable":
        return problem
    for name, text in (problem.extra.get("errors") or {}).items():
        field = f"{name}_env" if f"{name}_env" in source else name
        return Mistake(source.line_of(field), f"`{field}`: {text}")
    return Mistake(source.line_of(key or problem.code.removeprefix("unknown_")), problem.detail)
