"""Explain the consequences of a program that can have several answer sets.

It is ground once, with an external atom for each player. An answer's game is then played on the
part of the ground program that bears on it, by solving under assumptions.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from asp_explain.arrays import Bools, Numbers, Rows
from asp_explain.asp.ground_program import GroundProgram
from asp_explain.asp.grounder import Grounder, Reasoning
from asp_explain.errors import UnsupportedError
from asp_explain.questions.why.explanation import Explanation
from asp_explain.questions.why.played import score_played
from asp_explain.questions.why.problem import WhyProblem
from asp_explain.questions.why.sampler import Playable, PlayAll
from asp_explain.relational.answers import AnswerTable
from asp_explain.relational.programs.table_program import TableProgram
from asp_explain.runtime.budget import Budget

#: Makes the playable of one answer, given its number, its players and how to play it.
Planner = Callable[[int, Rows, PlayAll], Playable]


@dataclass(frozen=True)
class _ConsequenceGame:
    grounder: Grounder
    part: GroundProgram
    goal: int
    reasoning: Reasoning

    @property
    def players(self) -> Rows:
        return np.array([name.arguments[0] for name in self.part.inputs.values()], dtype=np.int64)

    def __call__(self, worlds: Bools, budget: Budget) -> tuple[Bools, Numbers]:
        """The worlds list the players in ascending order, and the program has its own."""
        own = worlds[:, np.argsort(np.argsort(self.players))]
        holds = self.grounder.entailed(self.part, self.goal, self.reasoning, own, budget)[:, None]
        return holds, holds.astype(np.int64)


def score_consequences(
    problem: WhyProblem, query: TableProgram, plan: Planner, budget: Budget
) -> Explanation:
    program = query.ground(query.players_of_rows(problem.question.exogenous), budget)
    with problem.game(budget) as replayed:
        listed, goals = replayed.table.listed, _goals(replayed.table, query, program, budget)
    with Grounder() as grounder:
        playables = []
        for answer, goal in enumerate(goals):
            budget.check("finding the facts that matter")
            game = _ConsequenceGame(grounder, program.bearing_on([goal]), goal, query.reasoning)
            playables.append(plan(answer, np.sort(game.players), game))
        return score_played(listed, playables, problem.wanted, budget)


def _goals(
    table: AnswerTable, query: TableProgram, program: GroundProgram, budget: Budget
) -> list[int]:
    """The atom of each listed answer. DuckDB matches the values, as it does in replay."""
    atoms = np.array(list(program.outputs.values()), dtype=np.int64)
    same = " AND ".join(f"own.{one} IS NOT DISTINCT FROM listed.{one}" for one in query.columns)
    with table.catalog.scratch() as scratch:
        own = query.relation(list(program.outputs), scratch(), atom=atoms)
        joined = f"{own} own JOIN {table.relation} listed ON {same or 'true'}"
        found = table.catalog.run(f"SELECT atom FROM {joined} ORDER BY answer", budget).fetchall()
    if len(found) != len(table.listed.keys):
        message = 'two answers are written alike, as `a` and `"a"` are. Use one kind of term.'
        raise UnsupportedError(message, query.text.name)
    return [atom for (atom,) in found]
