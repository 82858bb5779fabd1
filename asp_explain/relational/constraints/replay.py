"""Run the constraints on the tables after an intervention, with neither ground form nor solver."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping

import numpy as np

from asp_explain.relational.catalog import ROW, Catalog, Stored, Table, quote
from asp_explain.relational.constraints.kinds import Constraints, Dependency, Inclusion, Stated
from asp_explain.relational.constraints.players import Name
from asp_explain.relational.constraints.violations import keyed, valued
from asp_explain.relational.datalog.evaluation import evaluate
from asp_explain.relational.datalog.schema import predicate_of
from asp_explain.runtime.budget import Budget


class Removal:
    """Deleted rows or nulled cells, as SQL."""

    def __init__(self, removed: Iterable[Name], catalog: Catalog, scratch: Callable[[], str]):
        positions = defaultdict(list)
        for table, row, *column in removed:
            positions[table, *column].append(row)
        self._tests: dict[tuple[str, ...], str] = {}
        for key, rows in positions.items():
            catalog.register(name := scratch(), {"position": np.array(rows, dtype=np.int64)})
            self._tests[key] = f"{catalog.player_column(key[0])} IN (SELECT position FROM {name})"

    def of(self, stored: Stored, protected: str = "false") -> str:
        """What remains of a table's copy. Rows for which `protected` holds are never deleted."""
        return self.kept(stored.table.name, stored.sql, stored.columns, protected)

    def kept(
        self, table: str, relation: str, columns: Iterable[str], protected: str = "false"
    ) -> str:
        """What remains of a relation that has `ROW` and these columns."""
        values = [
            f"if({self._tests[table, column]}, NULL, {quote(column)}) AS {quote(column)}"
            if (table, column) in self._tests
            else quote(column)
            for column in columns
        ]
        stays = f"{protected} OR NOT ({self._tests.get((table,), 'false')})"
        return f"(SELECT {', '.join([*values, ROW])} FROM {relation} WHERE {stays})"

    def touches(self, table: str) -> str:
        """Whether a row is deleted or has a nulled cell."""
        return " OR ".join(test for key, test in self._tests.items() if key[0] == table) or "false"


def violated(constraints: Constraints, removed: Iterable[Name], budget: Budget) -> Stated | None:
    """A constraint that fails after the removal. Those that only clingo can ground are skipped."""
    catalog = constraints.catalog
    with catalog.scratch() as scratch:
        removal = Removal(removed, catalog, scratch)
        tables = {name: removal.of(stored) for name, stored in constraints.load(budget).items()}
        return violated_in(constraints, tables, budget)


def violated_in(
    constraints: Constraints, tables: Mapping[str, str], budget: Budget
) -> Stated | None:
    """The same, for any version of the tables, each a relation under its predicate."""
    catalog, denials = constraints.catalog, constraints.denials + constraints.general
    with catalog.scratch() as scratch:
        helpers = constraints.datalog.under(denial.rule for denial in denials)
        relations = evaluate(helpers, tables, scratch, budget)
        selects = [(stated, sql) for stated, _, sql in offending_rows(constraints, relations)]
        for denial in denials:
            sql = constraints.datalog.select(denial.rule, lambda name, _: relations[name])
            selects.append((denial.stated, sql))
        for stated, sql in selects:
            if catalog.run(f"{sql} LIMIT 1", budget, doing="checking the constraints").fetchall():
                return stated
    return None


def offending_rows(
    constraints: Constraints, tables: Mapping[str, str]
) -> Iterator[tuple[Stated, Table, str]]:
    """For each dependency, inclusion and check, a SELECT of the `position` of its violators."""
    for one in constraints.dependencies:
        yield one.stated, one.table, disagreeing(one, tables[predicate_of(one.table.name)])
    for inclusion in constraints.inclusions:
        sides = (tables[predicate_of(side.name)] for side in (inclusion.child, inclusion.parent))
        yield inclusion.stated, inclusion.child, orphans(inclusion, *sides)
    for check in constraints.checks:
        yield check.stated, check.table, check.violations(tables[predicate_of(check.table.name)])


def disagreeing(dependency: Dependency, relation: str) -> str:
    rows = valued(relation, dependency)
    contested = f"(SELECT key FROM {rows} GROUP BY key HAVING min(value) != max(value))"
    return f"SELECT position FROM {rows} SEMI JOIN {contested} USING (key)"


def orphans(inclusion: Inclusion, children: str, parents: str) -> str:
    needs, offers = keyed(children, inclusion.columns), keyed(parents, inclusion.targets)
    return f"SELECT position FROM {needs} ANTI JOIN {offers} USING (key)"
