"""The functions that users wrote in a PostgreSQL database. Their bodies are not translated."""

from collections.abc import Callable
from typing import Any

from asp_explain.runtime.budget import Budget

Values = Callable[..., list[tuple[Any, ...]]]

_OWN = """
    WITH own AS (
        SELECT p.* FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace
        WHERE nspname !~ '^pg_|^information_schema$' AND NOT EXISTS (
            SELECT FROM pg_depend
            WHERE classid = 'pg_proc'::regclass AND objid = p.oid AND deptype = 'e'))
"""
# An aggregate has no body, so the functions that it is made of stand for one.
_BODIES = f"""{_OWN}
    SELECT lower(proname), string_agg(CASE prokind
        WHEN 'a' THEN concat_ws(' ', aggtransfn, aggfinalfn) ELSE pg_get_functiondef(oid) END, ';')
    FROM own LEFT JOIN pg_aggregate ON aggfnoid = oid GROUP BY 1
"""
_CALLED_BY_VIEW = f"""{_OWN}
    SELECT DISTINCT lower(proname) FROM pg_rewrite r
    JOIN pg_depend ON classid = 'pg_rewrite'::regclass AND objid = r.oid
    LEFT JOIN pg_operator o ON refclassid = 'pg_operator'::regclass AND o.oid = refobjid
    JOIN own ON own.oid = CASE refclassid WHEN 'pg_proc'::regclass THEN refobjid ELSE oprcode END
    WHERE ev_class = %s::regclass ORDER BY 1
"""


def routine_bodies(values: Values, budget: Budget) -> dict[str, str]:
    return dict(values(_BODIES, budget))


def routines_called(values: Values, view: str, budget: Budget) -> list[str]:
    """Also those behind an operator. A name alone may mean a built-in function."""
    return [name for (name,) in values(_CALLED_BY_VIEW, budget, view)]
