"""Pieces of the ledger's statements. Each takes one JSON array, `$1`; one that loads returns one JSON value."""

from collections.abc import Callable, Iterable
from itertools import chain
from typing import Any

from msgspec import Struct
from msgspec.json import Decoder

Reader = Callable[[bytes], Iterable[Any]]
Load = tuple[str, Reader]


def columns(row: type[Struct], without: Iterable[str] = ()) -> list[str]:
    return [f'"{name}"' for name in row.__struct_fields__ if name not in without]


def select(row: type[Struct], table: str, without: Iterable[str] = ()) -> str:
    return f"SELECT {', '.join(columns(row, without))} FROM {table}"


def given(column: str, kind: str = "text") -> str:
    return f"{column} = ANY (ARRAY(SELECT json_array_elements_text($1)::{kind}))"


def rows(query: str) -> str:
    return f"SELECT coalesce(json_agg(r), '[]') FROM ({query}) r"


def load(row: Any, query: str) -> Load:
    return rows(query), Decoder(list[row]).decode


def flattening(lists: Any) -> Reader:
    decode = Decoder(lists).decode
    return lambda answer: chain.from_iterable(decode(answer))


def insert(table: str, names: Iterable[str]) -> str:
    listed = ", ".join(names)
    return f"INSERT INTO {table} AS t ({listed}) SELECT {listed} FROM json_populate_recordset(NULL::{table}, $1)"


def save(table: str, row: type[Struct], key: str, fixed: Iterable[str] = ()) -> str:
    changing = ", ".join(f"{name} = excluded.{name}" for name in columns(row, [*key.split(", "), *fixed]))
    return f"{insert(table, columns(row))} ON CONFLICT ({key}) DO UPDATE SET {changing}"


def update(table: str, names: Iterable[str]) -> str:
    changing = ", ".join(f"{name} = given.{name}" for name in names)
    return (
        f"UPDATE {table} t SET {changing} FROM json_populate_recordset(NULL::{table}, $1) given WHERE t.id = given.id"
    )


def add(key: str, *names: str) -> str:
    return f"ON CONFLICT ({key}) DO UPDATE SET " + ", ".join(f"{c} = t.{c} + excluded.{c}" for c in names)
