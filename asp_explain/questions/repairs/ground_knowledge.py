"""Joining the user's knowledge to the conflicts."""

from dataclasses import replace

import numpy as np

from asp_explain.arrays import Ints, Rows
from asp_explain.questions.repairs.programs import row_names
from asp_explain.questions.repairs.reduction import at_risk
from asp_explain.relational.catalog import ROW, quote
from asp_explain.relational.constraints.conflicts import (
    KNOWN,
    NO_CONSTRAINT,
    Conflicts,
    GroundKnowledge,
)
from asp_explain.relational.constraints.kinds import Constraints
from asp_explain.relational.constraints.players import Players
from asp_explain.relational.policies.knowledge import RepairKnowledge
from asp_explain.runtime.budget import Budget


def at_risk_under(
    knowledge: RepairKnowledge,
    every: Conflicts,
    constraints: Constraints,
    players: Players,
    budget: Budget,
) -> tuple[Conflicts, Rows]:
    """The conflicts that may need a deletion, and the players that the knowledge may demand.

    A demanded deletion can orphan rows, and their deletion can demand more.
    """
    demanded = every.player[:0]
    while True:
        conflicts = at_risk(every, budget, demanded)
        deletable = dict.fromkeys([*constraints.columns, *knowledge.repaired_tables], demanded[:0])
        deletable |= players.by_table(np.append(conflicts.player, demanded))
        rows = knowledge.demanded(deletable, budget)
        wanted = [
            _players_of(table, own, constraints, knowledge, players, budget)
            for table, own in rows.items()
        ]
        before, demanded = demanded, np.unique(np.concatenate([demanded, *wanted]))
        if len(demanded) == len(before):
            return conflicts, demanded


def linked(conflicts: Conflicts, demanded: Rows) -> Conflicts:
    """With one more group, of all the players: the knowledge may relate any two of them."""
    players = np.union1d(conflicts.player, demanded)
    group = Conflicts.of(players[:, None], KNOWN, np.ones_like(players), NO_CONSTRAINT)
    return replace(Conflicts.union([conflicts, group]), cyclic=conflicts.cyclic)


def ground_knowledge(
    knowledge: RepairKnowledge,
    players: Players,
    deletable: Rows,
    demanded: Rows,
    scale: int,
    budget: Budget,
) -> GroundKnowledge:
    text = knowledge.text(players.by_table(deletable), scale, budget)
    return GroundKnowledge(
        text, row_names(players, deletable), demanded, bool(knowledge.preferences)
    )


def _players_of(
    table: str,
    rows: Ints,
    constraints: Constraints,
    knowledge: RepairKnowledge,
    players: Players,
    budget: Budget,
) -> Rows:
    """In a cell repair, those cells are players that a constraint reads or knowledge may demand.

    A cell that is NULL already is none, since no repair can blank it.
    """
    stored = constraints.catalog.load(table, budget, ())
    if not players.width:
        return players.of(stored, rows, ()).ravel()
    columns = knowledge.demanded_columns(stored.table).union(constraints.columns.get(table, ()))
    stored = constraints.catalog.load(table, budget, columns - {ROW})
    found = [rows[:0]]
    for column in columns:
        select = f"SELECT {ROW} FROM {stored.sql} WHERE {quote(column)} IS NULL"
        gaps = constraints.catalog.run(select, budget).fetchnumpy()[ROW]
        found.append(players.of(stored, np.setdiff1d(rows, gaps), [column]).ravel())
    return np.concatenate(found)
