import sqlite3
from contextlib import closing

from asp_explain.relational.catalog import ROW, Catalog, quote
from asp_explain.runtime.budget import Budget
from asp_explain.tables import ReadOptions


def rows(catalog, name, columns=None):
    """A table's rows as the catalog holds them, by position."""
    stored = catalog.load(name, Budget(), columns)
    values = ", ".join(map(quote, [ROW, *(columns or stored.columns)]))
    found = catalog.run(f"SELECT {values} FROM {stored.sql} ORDER BY 1", Budget()).fetchall()
    assert [row[0] for row in found] == list(range(stored.size))
    return [row[1:] for row in found]


def saved(folder, content, name="t.csv", **reading):
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return Catalog(path, ReadOptions.of(**reading))


def sqlite_file(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)
    return path
