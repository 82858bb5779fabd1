"""A plan as one flat list of sources, with the joins and filters between them."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from sqlglot import exp

from asp_explain.questions.why_not.plan_sql import Renderer
from asp_explain.relational.sql import plan as plans


@dataclass(frozen=True, eq=False)
class JoinInput:
    """A table, or a part that cannot be flattened. A LEFT JOIN's right side has `optional_on`."""

    plan: plans.Plan
    names: frozenset[str]
    marker: str  # A column that numbers its rows.
    optional_on: exp.Expr | None = None

    @property
    def name(self) -> str:
        if isinstance(self.plan, plans.Scan):
            return self.plan.table.name
        return "groups" if isinstance(self.plan, plans.Aggregate) else "subquery"


@dataclass(frozen=True, eq=False)
class Condition:
    text: str
    sql: str
    reads: frozenset[JoinInput]
    equality: bool = False


@dataclass(frozen=True)
class Step:
    """A source and the tests by which it joins those before it."""

    source: JoinInput
    on: list[Condition]


@dataclass
class JoinBlock:
    renderer: Renderer
    sources: list[JoinInput] = field(default_factory=list)
    tests: list[Condition] = field(default_factory=list)

    def add(self, plan: plans.Plan) -> None:
        match plan:
            case plans.Filter():
                self.add(plan.input)
                self.tests += map(self.test, plans.conjuncts(plan.condition))
            case plans.Join(kind="inner"):
                self.add(plan.left)
                self.add(plans.Filter(plan.right, plan.condition))
            case plans.Join(kind="left"):
                self.add(plan.left)
                self._source(plan.right, plan.condition)
            case plans.Project() | plans.Aggregate() if _only_renames(plan):
                self.add(plan.input)
                values = plans.definitions(plan).items()
                self.renderer.inlined.update((k, v) for k, v in values if v != plans.column(k))
            case plans.SetOperation(operator="except" | "intersect"):
                self.add(plan.left)
                self.tests.append(self._membership(plan))
            case _:
                self._source(plan)

    def test(self, condition: exp.Expr) -> Condition:
        names = self.renderer.reads(condition)
        reads = frozenset(source for source in self.sources if source.names & names)
        sql = self.renderer.value(condition)
        if "SELECT" not in sql and not isinstance(condition, exp.EQ):
            sql = f"TRY{sql}"  # It meets rows that another filter used to keep from it.
        return Condition(plans.written(condition), sql, reads, isinstance(condition, exp.EQ))

    def read_by(self, tests: list[Condition], besides: JoinInput | None = None) -> list[JoinInput]:
        read = frozenset().union(*(test.reads for test in tests)) - {besides}
        return [source for source in self.sources if source in read]

    def steps(self, first: JoinInput) -> Iterator[Step]:
        """The other sources, each as soon as some test joins it. Of several, equalities do."""
        placed = {first}
        while waiting := [source for source in self.sources if source not in placed]:
            joining = {
                source: [t for t in self.tests if len(t.reads) > 1 and t.reads - placed == {source}]
                for source in waiting
                if source.optional_on is None
            }
            source = next((one for one, tests in joining.items() if tests), waiting[0])
            tests = joining.get(source, [])
            yield Step(source, [test for test in tests if test.equality] or tests)
            placed.add(source)

    def _source(self, plan: plans.Plan, optional_on: exp.Expr | None = None) -> None:
        operators = list(plans.walk(plan, {}))
        names = {
            name
            for one in operators
            for name in (*getattr(one, "columns", ()), *plans.definitions(one))
        }
        self.sources.append(
            JoinInput(plan, frozenset(names), f"marker{len(self.sources)}", optional_on)
        )

    def _membership(self, plan: plans.SetOperation) -> Condition:
        ours = self.test(exp.Tuple(expressions=list(map(plans.column, plan.columns))))
        values = (self.renderer.value(plans.column(name)) for name in plan.columns)
        same = " AND ".join(map("other.{} IS NOT DISTINCT FROM {}".format, plan.columns, values))
        exists = f"EXISTS (FROM {self.renderer.rows(plan.right)} AS other WHERE {same})"
        return Condition(
            plan.operator.upper(),
            f"NOT {exists}" if plan.operator == "except" else exists,
            ours.reads,
        )


def _only_renames(plan: plans.Project | plans.Aggregate) -> bool:
    if isinstance(plan, plans.Aggregate) and (plan.calls or not plan.keys):
        return False
    return not any(
        value.find(exp.Explode, exp.Unnest) for value in plans.definitions(plan).values()
    )
