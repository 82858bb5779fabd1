"""How repairs are shown."""

import numpy as np

from asp_explain.arrays import Rows
from asp_explain.questions.repairs.consequences import Consequences
from asp_explain.questions.repairs.evidence import (
    C_REPAIR,
    S_REPAIR,
    hypergraph,
    label_and_position,
    rival_evidence,
    rivals_of,
    row_evidence,
)
from asp_explain.questions.repairs.findings import RepairFindings
from asp_explain.questions.repairs.problem import RepairProblem, reasons
from asp_explain.relational.constraints.players import Name
from asp_explain.report.view import Ranking, Section, View, number
from asp_explain.scores import Scores
from asp_explain.text import counted

PREFERRED = "the knowledge prefers no other repair (proved)"

_DRAWN = 8  # Deleted rows in the picture of the conflicts.


def repairs_view(findings: RepairFindings, fates: Consequences | None, top: int) -> View:
    problem = findings.problem
    sections = [_overview(findings, top)]
    if len(findings.first):
        for index, deleted in enumerate(findings.found.deletions[:top]):
            sections.append(_listing(problem, index, deleted, top))
        if fates:
            sections.append(_fate_section(problem, fates, top))
    warnings = [f"Warning: {warning}" for warning in findings.warnings]
    definition = {"C-repair": C_REPAIR} if problem.smallest else {"S-repair": S_REPAIR}
    return View("Repairs", sections, warnings, definition)


def _overview(findings: RepairFindings, top: int) -> Section:
    counts, constraints = findings.by_constraint, findings.problem.question.constraints
    order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    shown = order[:top].tolist()
    if not shown:
        return Section(_sentence(findings))
    rows = [[str(i + 1), f"{counts[i]:,}", constraints.brief(constraints.stated[i])] for i in shown]
    labels = [f"{index}  {text}" for index, _, text in rows]
    chart = Ranking("Deletions by constraint", labels, Scores.exact(counts[shown].astype(float)))
    columns = ["constraint", "keeps out", "which says"]
    return Section(_sentence(findings), columns, rows, len(order) - len(rows), [chart])


def _sentence(findings: RepairFindings) -> str:
    problem, found = findings.problem, findings.found
    if not found.deletions:
        broken = "a constraint or the knowledge" if problem.question.knowledge else "a constraint"
        return f"No repair exists: every subset of the rows violates {broken} (proved)."
    if not len(findings.first):
        return "The tables satisfy the constraints; nothing needs to go."
    low, high = findings.bounds
    weighted = f" of weight {number(high)}" if problem.question.weights else ""
    action = _action(problem, len(findings.first))
    claim = f"{action[0].upper()}{action[1:]}{weighted} satisfies the constraints"
    if not problem.smallest:
        proof = "none can be spared (proved)" if found.proved else "some may be spared"
    elif problem.question.prefers:
        proof = PREFERRED if found.proved else "the time ran out before the best one was known"
    elif found.proved:
        proof = f"no {'less' if weighted else 'fewer'} will do (proved)"
    else:
        cause = "the weights were rounded" if problem.weights.rounding else "the time ran out"
        proof = f"{cause}, and the least lies between {number(low)} and {number(high)}"
    limit = problem.question.limit
    if limit == 1 or not found.proved:
        return f"{claim}; {proof}."
    return f"{claim}; {proof}. {how_many(len(found.deletions), limit, found.complete)}"


def how_many(count: int, limit: int | None, complete: bool) -> str:
    """The sentence that says whether a list of repairs has them all."""
    if not complete or count == limit:
        return f"Here {'is' if count == 1 else 'are'} {counted(count, 'repair')}; more may exist."
    return "It is the only repair." if count == 1 else f"There are {count:,} repairs in all."


def _action(problem: RepairProblem, count: int) -> str:
    if problem.question.cells:
        return f"setting {counted(count, 'cell')} to NULL"
    return f"deleting {counted(count, 'row')}"


def _listing(problem: RepairProblem, index: int, deleted: Rows, top: int) -> Section:
    players, shown = problem.players, deleted[:top]
    why = reasons(problem.conflicts, deleted)
    rows = []
    for player, label, name in zip(shown, players.labels(shown), players.names(shown), strict=True):
        broken = np.unique(why.constraint[why.player == player]).tolist()
        numbers = ", ".join(str(constraint + 1) for constraint in broken) or "knowledge"
        evidence = _evidence(problem, player, name, broken[0], deleted) if broken else ["", ""]
        rows.append([*label_and_position(label, name), numbers, *evidence])
    drawn = shown[: _DRAWN if index == 0 else 0]
    return Section(
        f"Repair {index}: {_action(problem, len(deleted))}.",
        ["row", "position", "by constraint", "has", "in conflict with"],
        rows,
        len(deleted) - len(rows),
        hypergraph(problem.conflicts, players, drawn, deleted, "removed by the repair"),
    )


def _evidence(
    problem: RepairProblem, player: int, name: Name, constraint: int, deleted: Rows
) -> list[str]:
    constraints = problem.question.constraints
    stated = constraints.stated[constraint]
    rivals = problem.players.names(rivals_of(problem.conflicts, constraint, player, deleted))
    others = [rival for rival in rivals if rival[:2] != name[:2]]
    return [row_evidence(constraints, stated, name), rival_evidence(constraints, stated, others)]


def _fate_section(problem: RepairProblem, fates: Consequences, top: int) -> Section:
    optional = np.setdiff1d(fates.sometimes, fates.always)
    always = counted(len(fates.always), "cell" if problem.question.cells else "row")
    sentence = f"Every repair removes {always}; {len(optional):,} more go in only some."
    if len(fates.undecided):
        sentence += f" The time ran out with {len(fates.undecided):,} undecided."
    shown = np.append(fates.always, optional)[:top]
    rows = [
        [label, "every repair" if index < len(fates.always) else "some repair"]
        for index, label in enumerate(problem.players.labels(shown))
    ]
    return Section(sentence, ["row", "goes in"], rows, len(fates.sometimes) - len(rows))
