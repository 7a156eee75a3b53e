"""Pieces of the ledger's statements. Each takes one JSON array, `$1`; one that loads returns one JSON value."""

from collections.abc import Callable, Iterable, Mapping, Sequence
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
    return f"""UPDATE {table} t SET {changing} FROM json_populate_recordset(NULL::{table}, $1) given
        WHERE t.ctid = ({newest("SELECT ctid FROM " + table, {"id": "given.id"})})"""


def upserts(table: str, key: str, names: Sequence[str], source: str, setting: str = "{1}") -> str:
    """Parts of a WITH. `source` selects the key and then `names`; `setting` has the stored value and the given one."""
    listed, found = f"{key}, {', '.join(names)}", {column: f"given.{column}" for column in key.split(", ")}
    changing = ", ".join(f"{name} = " + setting.format(f"t.{name}", f"given.{name}") for name in names)
    return f"""{table}_given AS (
            SELECT *, ({newest("SELECT ctid FROM " + table, found)}) AS place FROM ({source}) given ({listed})
        ), {table}_old AS (
            UPDATE {table} t SET {changing} FROM {table}_given given WHERE t.ctid = given.place
        ), {table}_new AS (INSERT INTO {table} ({listed}) SELECT {listed} FROM {table}_given WHERE place IS NULL)"""


def additions(table: str, key: str, sums: Sequence[str], parts: str) -> str:
    """`upserts` that add. `parts` selects the key and then the sums, in any number of rows for each key."""
    summed = ", ".join(f"sum({name})" for name in sums)
    source = f"SELECT {key}, {summed} FROM ({parts}) parts ({key}, {', '.join(sums)}) GROUP BY {key}"
    return upserts(table, key, sums, source, "{0} + {1}")


def writing(*parts: str) -> str:
    return f"WITH {', '.join(parts)} SELECT ''"


# While any snapshot is open, as in a backup, PostgreSQL keeps every version of a row, and a look-up goes through them
# all from the oldest. Totals get a version with each batch. So they are found by reading their index backwards, which
# meets the newest first, and are changed by their place, `ctid`. That is safe, as only the lock's holder writes.


def newest(query: str, key: Mapping[str, str]) -> str:
    """The row with these values, whose columns are in the order of a unique index."""
    *leading, (last, value) = key.items()
    # With `=`, the planner would see no need for the order.
    conditions = [*(f"{column} = {wanted}" for column, wanted in leading), f"{last} BETWEEN {value} AND {value}"]
    return f"{query} WHERE {' AND '.join(conditions)} ORDER BY {last} DESC LIMIT 1"


def by_id(query: str) -> str:
    """The rows whose ids are given."""
    found = newest(query, {"id": "wanted::uuid"})
    return f"SELECT r.* FROM json_array_elements_text($1) wanted, LATERAL ({found}) r"


def newest_of_each(table: str, names: str, condition: str, rest_of_key: Sequence[str]) -> str:
    """To follow FROM: the rows that meet a condition on the start of a unique index, one step back at a time."""
    descending = f"ORDER BY {', '.join(f'{column} DESC' for column in rest_of_key)} LIMIT 1"
    before = f"({', '.join(rest_of_key)}) < ({', '.join(f'found.{column}' for column in rest_of_key)})"
    rows = f"SELECT {names}, ctid AS place FROM {table} WHERE {condition}"
    return f"""(WITH RECURSIVE found AS (
        ({rows} {descending}) UNION ALL
        SELECT next.* FROM found, LATERAL ({rows} AND {before} {descending}) next
    ) TABLE found) {table}"""
