"""A CASE that gives no number, such as a tier's name, has as many values as it has branches.

So it is split by the number of the branch that is taken, and not by the aggregates in its tests.
"""

from collections.abc import Sequence

from sqlglot import exp

from asp_explain.relational.provenance.frames import Frame, Workspace
from asp_explain.relational.provenance.symbolic import is_numeric, is_symbolic, sql_of
from asp_explain.relational.sql.plan import column


def with_numbered_branches(
    space: Workspace, frame: Frame, values: Sequence[exp.Expr]
) -> tuple[list[exp.Expr], dict[str, exp.Expr]]:
    """The values, in which each such CASE reads a new column, and the definitions of those."""
    numbers: dict[str, exp.Expr] = {}

    def rewritten(node: exp.Expr) -> exp.Expr:
        case = _as_case(node)
        if case is None or node.find_ancestor(exp.Lambda, exp.Comprehension):
            return node
        branches = list(enumerate(case.args["ifs"], 1))
        number = exp.Case(this=case.this).else_("0")
        for place, branch in branches:
            number = number.when(branch.this, str(place))
        if not is_symbolic(number, frame) or is_numeric(space.types(frame, [sql_of(node)])[0]):
            return node
        chosen = exp.Case(this=column(name := space.name()))
        for place, branch in branches:
            chosen = chosen.when(str(place), branch.args["true"].transform(rewritten))
        if default := case.args.get("default"):
            chosen = chosen.else_(default.transform(rewritten))
        numbers[name] = number
        return chosen

    rewrites = [one.transform(rewritten) if is_symbolic(one, frame) else one for one in values]
    return rewrites, numbers


def _as_case(node: exp.Expr) -> exp.Case | None:
    if isinstance(node, exp.Case):
        return node.copy()
    if isinstance(node, exp.If) and not isinstance(node.parent, exp.Case):
        case = exp.Case().when(node.this, node.args["true"])
        return case.else_(node.args["false"]) if node.args.get("false") else case
    return None
