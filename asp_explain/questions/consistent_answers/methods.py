"""Which answers every repair returns, which some repair does, and likewise for deleted rows."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from asp_explain.arrays import Array
from asp_explain.asp.program import render
from asp_explain.errors import InputError, OutOfTime, notify
from asp_explain.formulas.formula import ABOVE, AND, OR, ROW, TRUE, Formula
from asp_explain.formulas.ragged import owners_of
from asp_explain.formulas.walker import Walker
from asp_explain.questions.repairs.consequences import RepairGoals, Verdict, decide
from asp_explain.questions.repairs.problem import RepairProblem
from asp_explain.questions.repairs.programs import followers, repair_program
from asp_explain.questions.repairs.reduction import settle
from asp_explain.relational.answers import Answers, trace_candidates
from asp_explain.relational.constraints.conflicts import Conflicts, batch_numbers, connect, dense
from asp_explain.relational.constraints.general import encode, link
from asp_explain.relational.exogenous import Exogenous
from asp_explain.relational.queries import Query, SqlQuery
from asp_explain.relational.selection import describe
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.executors import spread

# Entries in one program. Refinement solves anew for each goal, so its programs are kept small.
_BATCH, _REFINED_BATCH = 1_000, 30


@dataclass(frozen=True)
class Modal:
    """Sorted goals that are proved to hold always or sometimes, and those left open in any way."""

    always: Array
    sometimes: Array
    undecided: Array

    @classmethod
    def of(cls, true: Array, questions: Iterable[RepairGoals], verdicts: Iterable[Verdict]) -> Self:
        always, sometimes, undecided = true.tolist(), true.tolist(), list[int]()
        for question, verdict in zip(questions, verdicts, strict=True):
            sometimes += verdict.returned
            if verdict.finished:
                always += verdict.returned - verdict.lost
            else:
                undecided += {goal for goal, _ in question.goals} - (
                    verdict.returned & verdict.lost
                )
        return cls(
            *(np.array(sorted(one), dtype=np.int64) for one in (always, sometimes, undecided))
        )


@dataclass(frozen=True)
class Answered:
    problem: RepairProblem
    candidates: Answers  # What some sub-instance returns.
    modal: Modal  # Positions among the candidates.
    repair: Array | None  # The players that one repair deletes.

    def program(self) -> str:
        lineage, nodes = encode(self.candidates.formula, self.candidates.presence, Budget())
        goals = zip(map(describe, self.candidates.keys), nodes.tolist(), strict=True)
        twins = render("repairs/twins", twins=followers(self.problem.twins))
        ending = twins + render("repairs/goals", goals=goals, lineage=lineage, deletions=False)
        return repair_program(self.problem.merged, self.problem.method.smallest, ending)


def fates(problem: RepairProblem, budget: Budget) -> Modal:
    """The players that every repair deletes, and those that some repair does."""
    fixed, rest = _settled(problem)
    questions = [
        RepairGoals(batch, [(player, player) for player in batch.weights])
        for batch in rest.split(rest.components(), _batch_size(problem))
    ]
    leaders = _ask(problem, fixed, questions, budget)
    return Modal(*map(problem.twins.expand, vars(leaders).values()))


def answer_consistently(
    problem: RepairProblem, query: Query, exogenous: Exogenous, budget: Budget
) -> Answered:
    if isinstance(query, SqlQuery) and query.bound.sql(whole=True) != query.bound.sql():
        notify("LIMIT and OFFSET are ignored: each repair would have its own first rows.")
    traced = trace_candidates(query, problem.constraints.catalog, exogenous, budget)
    found = problem.solve(1, budget.share(0.5))
    if not found.deletions:
        raise InputError("no subset of the rows satisfies the constraints. Relax one of them.")
    repair = problem.twins.expand(found.deletions[0]) if found.proved else None
    modal = _consistent(problem, traced.formula, traced.presence, budget)
    return Answered(problem, traced, modal, repair)


def _consistent(problem: RepairProblem, formula: Formula, roots: Array, budget: Budget) -> Modal:
    """The positions in `roots` of the certain and the possible answers. A repair must exist."""
    fixed, rest = _settled(problem)
    rows = formula.rows.copy()
    involved = np.isin(rows, problem.twins.players)
    rows[involved] = problem.twins.leaders_of(rows[involved])
    walker = Walker(formula)
    walker.jump(np.flatnonzero((formula.kinds == ROW) & ~np.isin(rows, fixed)))
    varies = _varying(formula, np.isin(rows, rest.player), walker.values, budget)
    # What is the same in every repair becomes FALSE or TRUE, and what lay below it drops out.
    known = ~varies & (formula.kinds <= ABOVE)
    node = np.where(known, walker.values, np.arange(len(formula))).astype(np.int64)
    reduced, roots = replace(formula, inputs=node[formula.inputs], rows=rows), node[roots]
    questions: list[RepairGoals] = []
    with suppress(OutOfTime):
        questions.extend(_questions(rest, reduced, roots, _batch_size(problem), budget))
    modal = _ask(problem, np.flatnonzero(roots == TRUE), questions, budget)
    asked = [goal for question in questions for goal, _ in question.goals]
    unasked = np.setdiff1d(np.flatnonzero(roots > TRUE), asked)
    return replace(modal, undecided=np.union1d(modal.undecided, unasked))


def _settled(problem: RepairProblem) -> tuple[Array, Conflicts]:
    if problem.method.smallest and problem.method.shortcuts:
        return settle(problem.merged, ties=False)
    return np.zeros(0, dtype=np.int64), problem.merged


def _batch_size(problem: RepairProblem) -> int:
    return _BATCH if problem.method.smallest or problem.merged.locally_maximal else _REFINED_BATCH


def _ask(
    problem: RepairProblem, true: Array, questions: list[RepairGoals], budget: Budget
) -> Modal:
    verdicts = spread(
        decide, problem.method.smallest, questions, budget, "reasoning", compiled=True
    )
    return Modal.of(true, questions, verdicts)


def _varying(formula: Formula, doubtful: Array, values: Array, budget: Budget) -> Array:
    """The nodes that the doubtful leaves may change. One settled input can settle a gate."""
    readers, inputs = owners_of(formula.starts), formula.inputs
    kinds = formula.kinds[readers]
    decisive = np.where(values[inputs] == 0, kinds == AND, kinds == OR)
    decisive &= ~formula.recursive[readers]  # On a cycle, the input may rest on the gate itself.
    varies = doubtful
    while True:
        budget.check("finding the answers that conflicts touch")
        touched = np.bincount(readers, varies[inputs], len(formula)) > 0
        settled = np.bincount(readers, decisive & ~varies[inputs], len(formula)) > 0
        before, varies = varies, doubtful | touched & ~settled
        if np.array_equal(before, varies):
            return varies


def _questions(
    conflicts: Conflicts, formula: Formula, roots: Array, size: int, budget: Budget
) -> Iterator[RepairGoals]:
    """The open answers in batches, each with the components that its answers read."""
    goals = np.flatnonzero(roots > TRUE)
    leaves, parts = link(formula, roots[goals])
    # A goal touches its part of the formula, as do the players of that part's leaves.
    players = np.append(formula.rows[leaves], conflicts.player)
    items = np.append(np.arange(len(goals)), len(goals) + dense(players))
    labels = connect(items, np.append(parts, len(formula) + dense(conflicts.group)))
    own, theirs = labels[: len(goals)], labels[len(parts) :]
    read = np.isin(theirs, own)
    batch = batch_numbers(np.append(own, theirs[read]), size)
    batches = conflicts[read].split(batch[len(goals) :])
    order = np.argsort(batch[: len(goals)], kind="stable")
    cuts = np.flatnonzero(np.diff(batch[order], prepend=-1))
    for part, asked in zip(batches, np.split(goals[order], cuts)[1:], strict=True):
        lineage, nodes = encode(formula, roots[asked], budget)
        yield RepairGoals(part, np.column_stack([asked, nodes]).tolist(), lineage)
