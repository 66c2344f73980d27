"""Runs the statements of every report on the driver itself.

SQLAlchemy still writes their SQL, once. Its work for each execution costs more than the database's.
"""

from collections import namedtuple
from collections.abc import Mapping, Sequence
from contextlib import closing
from functools import cache
from typing import Any

from sqlalchemy import ClauseElement, Connection, Select
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import DBAPIError

Parameters = Mapping[str, Any]

_DIALECTS = {"sqlite": (sqlite, "named"), "postgresql": (postgresql, "pyformat")}


def fetch(connection: Connection, query: Select[Any], **parameters: Any) -> list[Any]:
    """Rows with an attribute for each column."""
    return list(map(_row_type(query)._make, _run(connection, query, [parameters])))


def execute_for_each(
    connection: Connection, statement: ClauseElement, rows: Sequence[Parameters]
) -> None:
    if rows:
        _run(connection, statement, rows)


def _run(connection: Connection, statement: ClauseElement, rows: Sequence[Parameters]) -> Any:
    dialect = connection.dialect
    sql = _sql(statement, dialect.name, tuple(rows[0]))
    try:
        with closing(connection.connection.cursor()) as cursor:
            cursor.execute(sql, rows[0]) if len(rows) == 1 else cursor.executemany(sql, rows)
            return cursor.fetchall() if isinstance(statement, Select) else None
    except dialect.loaded_dbapi.Error as error:
        if dialect.is_disconnect(error, connection.connection, None):
            connection.invalidate(error)
        raise DBAPIError(sql, None, error) from error


@cache
def _sql(statement: ClauseElement, dialect_name: str, keys: tuple[str, ...]) -> str:
    package, paramstyle = _DIALECTS[dialect_name]
    dialect = package.dialect(paramstyle=paramstyle)
    return str(statement.compile(dialect=dialect, column_keys=list(keys)))


@cache
def _row_type(query: Select[Any]) -> Any:
    return namedtuple("Row", query.selected_columns.keys())
