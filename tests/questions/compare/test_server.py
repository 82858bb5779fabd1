"""Segments of a table on a server, asked about in the server's own dialect."""

import asp_explain as ax
from tests.questions.why.test_dialects import postgres_url  # noqa: F401


def test_segments_keep_the_types_that_only_the_server_has(postgres_url):  # noqa: F811
    """A char(3) ignores the spaces at its end, which a VARCHAR does not."""
    import psycopg

    with psycopg.connect(postgres_url) as connection:
        connection.execute(
            """CREATE TABLE padded (m int, g int, code char(3));
            INSERT INTO padded VALUES (0, 0, 'a'), (0, 1, 'a'), (1, 0, 'b'), (1, 1, 'a')"""
        )
    db = ax.Database(postgres_url, dialect="postgres")
    sql = "SELECT count(*) FROM padded WHERE code = 'a '"
    result = db.compare(sql, before={"padded": "m = 0"}, after={"padded": "m = 1"}, by="g")
    assert (result.before, result.after) == (2, 1)
    assert db.why(sql, players="g").to_frame().shapley.tolist() == [2, 1]
