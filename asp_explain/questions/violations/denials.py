"""Plain denials as joins that return the positions of their rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from asp_explain.relational.catalog import ROW
from asp_explain.relational.constraints.kinds import Constraints
from asp_explain.relational.datalog.evaluation import evaluate
from asp_explain.runtime.budget import Budget


@dataclass(frozen=True)
class DenialJoin:
    """`sql` has a line for each violation. Its column `row<k>` is a position in `tables[k]`."""

    tables: list[str]
    sql: str

    def offending_rows(self) -> Iterator[tuple[str, str]]:
        """For each table, a SELECT of the `position` of its rows in some violation."""
        for table in dict.fromkeys(self.tables):
            own = ", ".join(f"row{k}" for k, name in enumerate(self.tables) if name == table)
            yield table, f"SELECT DISTINCT unnest([{own}]) AS position FROM ({self.sql})"


def denial_joins(
    constraints: Constraints, scratch: Callable[[], str], budget: Budget
) -> Iterator[DenialJoin]:
    rules = [denial.rule for denial in constraints.denials]
    tables = {name: stored.sql for name, stored in constraints.load(budget).items()}
    relations = evaluate(constraints.datalog.under(rules), tables, scratch, budget)
    for join in map(constraints.datalog.join, rules):
        sources = [(source.table.name, source.alias) for source in join.positive if source.table]
        rows = [f"{alias}.{ROW} AS row{k}" for k, (_, alias) in enumerate(sources)]
        select = join.sql(lambda predicate, _: relations[predicate], rows)
        yield DenialJoin([table for table, _ in sources], select)
