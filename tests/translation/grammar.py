"""Random typed queries over the table of `engines.py`, from the rules in `calls/` and from syntax."""

import re
from collections import defaultdict
from functools import cache

from asp_explain.translation.signatures import rules
from tests.translation.calls import UNWRITTEN, WINDOWS, choices, written

#: A form has a hole such as <W> for each operand: Whole, Decimal, Float, Number, Text, Boolean,
#: dAy, Stamp or Moment. <X> is any one type, the same throughout the form.
HOLES = {
    **dict.fromkeys(["int", "bigint", "whole"], "W"),
    **dict.fromkeys(["decimal", "exact", "ratio", "rough", "fractional", "unfloated"], "D"),
    **dict.fromkeys(["float", "floating", "mixed"], "F"),
    **dict.fromkeys(["text", "str", "cased", "padded"], "T"),
    **dict.fromkeys(["timestamp", "clock", "instant"], "S"),
    "number": "N",
    "bool": "B",
    "date": "A",
    "moment": "M",
    "any": "X",
}
LEAVES = {
    "W": ["i", "n", "g", "i", "n", "0", "1", "2", "(-3)", "10"],
    "D": ["m", "m", "m", "0.5", "(-2.5)", "1.10", "100.0"],
    "F": ["f", "f", "f", "2.5e0"],
    "T": ["s", "u", "w", "x", "s", "w", "''", "'a'", "' '", "'Ada'", "'é'", "'7'", "'%a_'"],
    "B": ["b", "b", "b", "TRUE", "(i > 1)"],
    "A": ["d", "e"],
    "S": ["ts"],
}
SYNTAX = {
    "X": "coalesce(<X>, <X>) ; nullif(<X>, <X>) ; CASE WHEN <B> THEN <X> ELSE <X> END"
    " ; CASE WHEN <B> THEN <X> END ; CASE <N> WHEN <N> THEN <X> ELSE <X> END"
    " ; greatest(<X>, <X>) ; least(<X>, <X>)",
    "W": "<W> + <W> ; <W> - <W> ; <W> * <W> ; <W> / <W> ; <W> % <W>",
    "D": "<N> + <N> ; <N> - <N> ; <N> * <N> ; <N> / <N> ; <N> % <N> ; <D> / <W> ; round(<N>)"
    " ; round(<N>, 1) ; round(<N>, 2) ; round(<N>, -1) ; CAST(<N> AS decimal(20, 2))"
    " ; coalesce(<N>, <N>) ; CASE WHEN <B> THEN <N> ELSE <N> END ; nullif(<N>, <N>)",
    "T": "CAST(<X> AS text) ; CAST(<N> AS text) ; CAST(<T> AS char(2))",
    "B": "<X> = <X> ; <X> <> <X> ; <X> < <X> ; <X> >= <X> ; <N> = <N> ; <N> > <N> ; <M> <= <M>"
    " ; <M> > '2023-01-01' ; <M> = '2024-01-31 12:00:00' ; <N> = '2' ; <X> IS NULL ; NOT <B>"
    " ; <B> AND <B> ; <B> OR <B> ; <B> IS NOT TRUE ; <X> IN (<X>, <X>) ; <X> NOT IN (<X>, NULL)"
    " ; <N> IN (<N>, <N>) ; <X> BETWEEN <X> AND <X> ; <T> LIKE <T> ; <T> NOT LIKE '%a%'"
    " ; <X> IS DISTINCT FROM <X>",
}
OWN_SYNTAX = {
    "sqlite": {
        "W": "<B> + <W> ; CAST(<X> AS integer) ; +<W>",
        "D": "CAST(<N> AS numeric) ; <T> + <N>",
        "B": "<N> AND <B> ; <T> = <T> COLLATE NOCASE ; <A> < <T>",
        "T": "<X> || <N> ; date(<M>, '+1 month') ; datetime(<M>, 'start of month', '-1 day')"
        " ; date(<M>, 'weekday 0', '-1 year') ; date(<T>)",
    },
    "postgres": {
        "F": "coalesce(NULL::real, <N>)::float8 ; (<N>::real * <N>)::float8 ; nullif(<N>, <F>)",
        "W": "coalesce(CAST(NULL AS bigint), <W>) ; <W> & <W>",
        "S": "<M> + (<S> - <M>) ; CAST(<M> AS timestamptz) ; coalesce(<M>, <S>)",
        "D": "CAST(<N> AS numeric) ; extract(epoch FROM <S> - <M>) ; extract(day FROM age(<M>, <M>))",
        "B": "<T> ILIKE <T> ; <N> > ALL (ARRAY[<N>, <N>])",
        "T": "concat(<X>, <N>) ; <T> || <X> ; CAST(<T> AS varchar(2))",
    },
    "mysql": {
        "W": "<B> + <W>",
        "B": "<N> AND <B> ; <X> <=> <X>",
        "T": "concat(<X>, <N>) ; coalesce(j ->> '$.a', <T>)",
    },
}
SPELLINGS = {
    "sqlite": {"greatest(": "max(", "least(": "min("},
    "mysql": {"AS text": "AS char", "IS DISTINCT FROM": "<=>"},
}
#: <G> is an expression over groups, and <O> one over windows.
QUERIES = [
    *["SELECT id, <X> FROM t", "SELECT id, <N> FROM t", "SELECT id FROM t WHERE <B>"] * 3,
    "SELECT <X> AS k, count(*), <G> FROM t GROUP BY 1",
    "SELECT <G> FROM t WHERE <B>",
    "SELECT id, <N> / 4 FROM t",
    "SELECT g, sum(<N>) / 4 FROM t GROUP BY g",
    "SELECT id, CAST(<X> AS text) FROM t",
    "SELECT g FROM t GROUP BY g HAVING <GB>",
    "SELECT id FROM t ORDER BY <X> DESC, id LIMIT 2",
    "SELECT id FROM t ORDER BY <N>, id LIMIT 2",
    "SELECT count(DISTINCT <X>) FROM t",
    "SELECT id, <O> FROM t",
    "SELECT id, <V> FROM (SELECT id, <X> AS v FROM t) q",
    "SELECT g, <V> FROM (SELECT g, <GX> AS v FROM t GROUP BY g) q",
    "SELECT p.id, q.id FROM (SELECT id, <X> AS v FROM t) p LEFT JOIN (SELECT id, <X> AS v FROM t) q ON p.v = q.v",
    "SELECT p.id, q.id FROM (SELECT id, <N> AS v FROM t) p JOIN (SELECT id, <N> AS v FROM t) q USING (v)",
    "SELECT id, <V> FROM (SELECT id, <X> AS v FROM t UNION ALL SELECT id, <X> FROM t) q",
    "SELECT <X> FROM t UNION SELECT <X> FROM t",
    "SELECT <N> FROM t EXCEPT SELECT <N> FROM t",
    "SELECT <X> FROM t INTERSECT SELECT <X> FROM t",
    "SELECT id FROM t WHERE <X> NOT IN (SELECT <X> FROM t WHERE <B>)",
    "SELECT id FROM t WHERE <X> >= (SELECT <GX> FROM t)",
]
FRAMES = [
    "ORDER BY <X>, id",
    "PARTITION BY <X> ORDER BY id DESC",
    "PARTITION BY g ORDER BY id ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING",
]


@cache
def forms(dialect):
    """By the type that they give: scalar forms, aggregates and window functions."""
    scalar, aggregate, window = (defaultdict(list) for _ in range(3))
    for (own, name), listed in rules().items():
        for rule in listed if own == dialect and not name.startswith(UNWRITTEN) else ():
            options = [
                [f"<{HOLES[one]}>"] if one in HOLES else choices(dialect, name, one)
                for one in rule.parameters
            ]
            kind = rule.parameters[int(rule.result[1]) - 1] if "$" in rule.result else rule.result
            if kind in HOLES and all(options) and ["'now'"] not in options:
                is_window = name.startswith(WINDOWS) or name.endswith(WINDOWS)
                family = window if is_window else aggregate if rule.is_aggregate else scalar
                family[HOLES[kind]].append((name, options))
    return scalar, aggregate, window


class Grammar:
    def __init__(self, random, dialect, leaves=LEAVES):
        self.random, self.dialect, self.leaves = random, dialect, leaves

    def query(self):
        sql = self._filled(
            self.random.choice(QUERIES), self._any(), self.random.choice([1, 2, 2, 3])
        )
        for usual, own in SPELLINGS.get(self.dialect, {}).items():
            sql = sql.replace(usual, own)
        return sql

    def _any(self):
        return self.random.choice("WWDDFTTTBAS")

    def _filled(self, form, same, depth, leaf=None):
        def hole(found):
            name = found[1]
            if name == "V":
                return self._expression(
                    self._any(), 2, lambda k: "v" if k == same else self._literal(k)
                )
            if name[0] in "GO":
                kind = {"": self._any(), "X": same, "B": "B"}[name[1:]]
                return self._expression(
                    kind, depth - 1, self._aggregate if name[0] == "G" else self._window
                )
            return self._expression(same if name == "X" else name, depth, leaf)

        return re.sub(r"<([A-Z]+)>", hole, form)

    def _expression(self, kind, depth, leaf=None):
        random = self.random
        kind = random.choice({"N": "WDF", "M": "AS"}.get(kind, kind))
        if depth <= 0 or random.random() < 0.15:
            return leaf(kind) if leaf else random.choice(self.leaves[kind])
        form = self._call(forms(self.dialect)[0], kind) if random.random() < 0.55 else None
        same = self._any()
        if form is None:
            own = OWN_SYNTAX[self.dialect].get(kind, SYNTAX["X"])
            listed = random.choice([SYNTAX["X"], own, *[SYNTAX.get(kind, own)] * 3])
            form, same = random.choice(listed.split(" ; ")), kind if listed == SYNTAX["X"] else same
        return f"({self._filled(form, same, depth - 1, leaf)})"

    def _call(self, family, kind):
        wider = {"N": "WDF", "M": "AS", "X": "WDFTAS"}
        fitting = family[kind] + [f for k, some in wider.items() if kind in some for f in family[k]]
        if not fitting:
            return None
        name, options = self.random.choice(fitting)
        return written(self.dialect, name, [self.random.choice(one) for one in options])

    def _literal(self, kind):
        if kind in "AS":
            text = "'2024-02-29'" if kind == "A" else "'2024-02-29 12:00:00'"
            own = "date" if kind == "A" else "datetime" if self.dialect == "mysql" else "timestamp"
            return text if self.dialect == "sqlite" else f"CAST({text} AS {own})"
        return self.random.choice([one for one in LEAVES[kind] if not re.match(r"\(?[a-z]", one)])

    def _aggregate(self, kind, family=1):
        form = self._call(forms(self.dialect)[family], kind) or "count(<X>)"
        return self._filled(form, kind, 1)

    def _window(self, kind):
        call = self._aggregate(kind, self.random.choice([1, 2]))
        return f"{call} OVER ({self._filled(self.random.choice(FRAMES), self._any(), 1)})"
