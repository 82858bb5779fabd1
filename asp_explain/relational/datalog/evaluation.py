"""Semi-naive, bottom-up evaluation of rules in DuckDB."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from asp_explain.asp.syntax import Statement
from asp_explain.errors import LimitError
from asp_explain.relational.datalog.program import Datalog
from asp_explain.relational.datalog.schema import Stratum, derived_columns
from asp_explain.runtime.budget import Budget

ROW_LIMIT = 20_000_000  # For the rows that a stratum derives.
ROUND_LIMIT = 5_000  # For the depth of a recursion.

_DOING = "evaluating the rules"


def evaluate(
    datalog: Datalog,
    tables: Mapping[str, str],
    scratch: Callable[[], str],
    budget: Budget,
    negation: bool = True,
) -> dict[str, str]:
    """The SQL relation of every predicate, given those of the tables.

    Derived ones have distinct rows of c1…cn, or of `holds` if there are no arguments.
    Without `negation` they hold every row that some sub-instance could derive.
    """
    evaluation = _SemiNaive(datalog, dict(tables), scratch, budget, negation)
    for stratum in datalog.strata:
        evaluation.saturate(stratum)
    return evaluation.relations


@dataclass(frozen=True)
class _SemiNaive:
    datalog: Datalog
    relations: dict[str, str]
    scratch: Callable[[], str]
    budget: Budget
    negation: bool

    def saturate(self, stratum: Stratum) -> None:
        """Rows carry the round that found them, and each round joins the last one's only."""
        tables = {predicate: self._create(predicate) for predicate in stratum.predicates}
        starts, steps = self._plan(stratum, tables)
        total = sum(self._insert(tables[head], selects, 0) for head, selects in starts.items())
        before = 0
        for number in range(1, ROUND_LIMIT):
            if total > ROW_LIMIT:
                break
            if total == before:
                return
            before = total
            total += sum(self._insert(tables[head], sql, number) for head, sql in steps.items())
        raise LimitError(
            f"`{stratum.predicates[0]}` still grows at the limit of {ROW_LIMIT:,} rows or "
            f"{ROUND_LIMIT:,} rounds. Look for a rule that derives ever new values, and bound it.",
            stratum.rules[-1].place,
        )

    def _create(self, predicate: str) -> str:
        types, name = self.datalog.types[predicate], self.scratch()
        columns = ", ".join(map("{} {}".format, derived_columns(len(types)), types))
        self._run(f"CREATE TABLE {name} ({columns or 'holds BOOLEAN'}, round INTEGER)")
        self.relations[predicate] = f"(SELECT * EXCLUDE (round) FROM {name})"
        return name

    def _plan(
        self, stratum: Stratum, tables: Mapping[str, str]
    ) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
        """By head, the SELECTs of the first round and those of every later one."""
        starts: dict[str, list[str]] = {}
        steps: dict[str, list[str]] = {}
        for rule in stratum.rules:
            own = [one for one in self.datalog.join(rule).positive if one.predicate in tables]
            for source in own:
                news = f"(FROM {tables[source.predicate]} WHERE round = $1 - 1)"
                select = self._select(rule, {source.index: news})
                steps.setdefault(rule.head[0].predicate, []).append(select)
            if not own:
                starts.setdefault(rule.head[0].predicate, []).append(self._select(rule, {}))
        return starts, steps

    def _select(self, rule: Statement, replaced: Mapping[int, str]) -> str:
        return self.datalog.join(rule).sql(
            lambda predicate, index: replaced.get(index) or self.relations[predicate],
            negation=self.negation,
        )

    def _insert(self, table: str, selects: list[str], number: int) -> int:
        known = f"SELECT * EXCLUDE (round) FROM {table}"
        for start in range(0, len(selects), 100):  # A longer union nests too deep for DuckDB.
            found = " UNION ALL ".join(selects[start : start + 100])
            new = f"({found}) EXCEPT {known} LIMIT {ROW_LIMIT + 1}"
            self._run(f"INSERT INTO {table} SELECT *, $1 FROM ({new})", number)
        count = f"SELECT count(*) FROM {table} WHERE round = {number}"
        return int(self.datalog.catalog.run(count, self.budget, doing=_DOING).fetchall()[0][0])

    def _run(self, sql: str, *parameters: int) -> None:
        self.datalog.catalog.run(sql, self.budget, parameters or None, _DOING)
