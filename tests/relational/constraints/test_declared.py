"""The constraints that a database declares, used on request."""

import sqlite3
from contextlib import closing

import duckdb
import pandas as pd
import psycopg
import pytest

import asp_explain as ax
from asp_explain.errors import Notice
from tests.tables.test_postgres import url as url

SCHEMA = """
CREATE TABLE town (land text, name text, PRIMARY KEY (name, land));
CREATE TABLE person (
    id int PRIMARY KEY, mail text UNIQUE, land text, town text NOT NULL,
    age int CHECK (age / 2 < 60), CONSTRAINT known CHECK (land IN ('it', 'no (check)')),
    FOREIGN KEY (town, land) REFERENCES town (name, land)
);
INSERT INTO town VALUES ('it', 'Rome');
INSERT INTO person VALUES (1, NULL, 'it', 'Rome', 119), (2, NULL, 'it', 'Rome', NULL);
"""
DECLARED = {
    "person: key(id)",
    "person: not null(id)",
    "person: key(mail)",
    "person: not null(town)",
    "person[town, land] <= town[name, land]",
}


def check_person(database):
    result = database.violations("person: declared")
    texts = set(result.to_frame()["constraint"])
    assert {text for text in texts if "check(" not in text} == DECLARED
    assert (len(texts), result.violated) == (len(DECLARED) + 2, False)


def test_duckdb(tmp_path):
    with duckdb.connect(tmp_path / "d.duckdb") as file:
        file.execute(SCHEMA)
    check_person(ax.Database(tmp_path / "d.duckdb"))


def test_postgres(url):
    with psycopg.connect(url) as connection:
        connection.execute(SCHEMA)
    check_person(ax.Database(url))


def sqlite(path, script):
    with closing(sqlite3.connect(path)) as file:
        file.executescript(script)
    return ax.Database(path)


def test_sqlite(tmp_path):
    check_person(sqlite(tmp_path / "s.sqlite", SCHEMA))


def test_what_sqlite_did_not_enforce_is_found_and_repaired(tmp_path):
    more = """
        CREATE TABLE pet (owner int REFERENCES person, kind text CHECK (kind LIKE 'c%'));
        CREATE TABLE lost (id int REFERENCES nowhere (id));
        PRAGMA ignore_check_constraints = true;
        INSERT INTO pet VALUES (1, 'Cat'), (9, 'cow'), (2, 'dog');
    """
    database = sqlite(tmp_path / "s.sqlite", SCHEMA + more)
    with pytest.warns(Notice, match="a reference that `lost` declares is left out: no table"):
        result = database.repairs("declared")
        assert result.deletions == [{("pet", 1), ("pet", 2)}]
        assert result.verify().checked


def test_a_source_that_declares_nothing_is_refused():
    with pytest.raises(ax.InputError, match="no constraint is declared here"):
        ax.Database({"t": pd.DataFrame({"a": [1]})}).violations("declared")
