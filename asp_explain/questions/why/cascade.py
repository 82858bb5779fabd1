"""Counting scores under inclusion dependencies: a row counts only while its parents do.

Q is asked of the largest subset of the present rows that satisfies the dependencies, as if each
deletion cascaded. Exogenous rows stay whatever happens to their parents.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Self

import numpy as np

from asp_explain.arrays import Bools, Ints, Nodes, Rows
from asp_explain.errors import InputError
from asp_explain.formulas.acyclic import untangle
from asp_explain.formulas.formula import AND, FALSE, OR, TRUE, Formula, FormulaBuilder, Groups
from asp_explain.relational.catalog import ROW, Catalog, quote
from asp_explain.relational.constraints.kinds import Constraints, Inclusion
from asp_explain.relational.exogenous import Exogenous
from asp_explain.runtime.budget import Budget


@dataclass(frozen=True)
class Cascade:
    """Each of `children` needs one of the `parents` that have the key beside it.

    A key is a number for one value under one dependency. All rows here are players.
    """

    children: Rows
    needed_keys: Ints
    parents: Rows
    offered_keys: Ints
    key_count: int
    cyclic: bool  # Whether a table depends on itself, perhaps through others.
    tables: tuple[str, ...]

    @classmethod
    def of(cls, constraints: Constraints | None, exogenous: Exogenous, budget: Budget) -> Self:
        if not constraints or not constraints.inclusions:
            raise InputError("`cascade` follows inclusion dependencies. Give one in `constraints`.")
        needs, offers, key_count = [], [], 0
        order = TopologicalSorter[str]()
        for inclusion in constraints.inclusions:
            need, offer = _links(inclusion, constraints.catalog, exogenous, budget)
            needs.append(need + np.array([[0], [key_count]]))
            offers.append(offer + np.array([[0], [key_count]]))
            key_count += int(offer[1].max(initial=-1)) + 1
            order.add(inclusion.child.name, inclusion.parent.name)
        try:
            order.prepare()
            cyclic = False
        except CycleError:
            cyclic = True
        tables = {table.name for one in constraints.inclusions for table in (one.child, one.parent)}
        (children, needed), (parents, offered) = np.hstack(needs), np.hstack(offers)
        return cls(children, needed, parents, offered, key_count, cyclic, tuple(sorted(tables)))

    def upstream(self, rows: Rows) -> Rows:
        """These rows and all whose loss can bring one of them down, sorted."""
        while True:
            keys = self.needed_keys[np.isin(self.children, rows)]
            more = np.union1d(rows, self.parents[np.isin(self.offered_keys, keys)])
            if len(more) == len(rows):
                return more
            rows = more

    def lost(self, deleted: Rows) -> Rows:
        """These rows and all that their deletion brings down."""
        deleted = np.unique(deleted)
        while True:
            offered = self.offered_keys[~np.isin(self.parents, deleted)]
            more = np.union1d(deleted, self.children[~np.isin(self.needed_keys, offered)])
            if len(more) == len(deleted):
                return more
            deleted = more

    def survivors(self, rows: Rows, present: Bools) -> Rows:
        """Of the players `rows`, the present ones that keep their parents."""
        return np.setdiff1d(rows, self.lost(rows[~present]))

    def applied(self, formula: Formula, roots: Nodes) -> tuple[Formula, Nodes]:
        """The same games, where a leaf says that its row is present and keeps its parents."""
        own = formula.rows[formula.leaves]
        rows, builder = self.upstream(own), FormulaBuilder()
        stays = self._staying(builder, rows)
        base, stays = untangle(builder.build(), stays)

        # The old formula follows the new nodes, and reads those in the place of its leaves.
        place = len(base) + np.arange(len(formula))
        place[[FALSE, TRUE]], place[formula.leaves] = (FALSE, TRUE), stays[rows.searchsorted(own)]
        joined = Formula(
            np.append(base.kinds, formula.kinds),
            np.append(base.starts[:-1], len(base.inputs) + formula.starts),
            np.append(base.inputs, place[formula.inputs]),
            np.append(base.weights, formula.weights),
            np.append(base.rows, formula.rows),
        )
        return joined.part(place[roots])

    def _staying(self, builder: FormulaBuilder, rows: Rows) -> Nodes:
        """A node for each row: it is present, and so is a staying parent for each of its keys.

        Rows on a cycle keep each other, which is a greatest fixpoint. Formulas have least ones, so
        there the dual is built: a row is lost if it is absent, or all parents for a key are lost.
        """
        some, every = (AND, OR) if self.cyclic else (OR, AND)
        leaves = builder.rows(rows)
        own = builder.negation(leaves) if self.cyclic else leaves
        state, lines = builder.reserve(len(rows)), np.arange(len(rows))
        needs, offers = np.isin(self.children, rows), np.isin(self.parents, rows)
        by_key = Groups(self.offered_keys[offers], self.key_count)
        keys = builder.grouped(some, by_key, state[rows.searchsorted(self.parents[offers])])
        by_row = Groups(np.append(lines, rows.searchsorted(self.children[needs])), len(rows))
        nodes = builder.grouped(every, by_row, np.append(own, keys[self.needed_keys[needs]]))
        builder.define(state, Groups(lines, len(rows)), nodes)
        return builder.negation(state) if self.cyclic else state


def _links(
    inclusion: Inclusion, catalog: Catalog, exogenous: Exogenous, budget: Budget
) -> tuple[Ints, Ints]:
    """The ids of children above the keys that they need, and of parents above those they offer.

    The keys are the children's values, since under a child's collation parents that differ may do
    equally well. A key that an exogenous row offers is always there, so it is left out.
    """
    child = catalog.load(inclusion.child.name, budget, inclusion.columns)
    parent = catalog.load(inclusion.parent.name, budget, inclusion.targets)

    def matches(columns: Sequence[str]) -> str:
        return " AND ".join(f"{quote(column)} = __ax_key{k}" for k, column in enumerate(columns))

    own = list(map(quote, inclusion.columns))
    named = ", ".join(f"{column} AS __ax_key{k}" for k, column in enumerate(own))
    wanted = f"SELECT {named}, min({ROW}) AS __ax_key FROM {child.sql} GROUP BY {', '.join(own)}"
    fixed = f"FROM {parent.sql} WHERE {exogenous.is_exogenous(parent.table)}"
    keys = f"(FROM ({wanted}) ANTI JOIN ({fixed}) ON {matches(inclusion.targets)})"
    links = []
    for stored, columns in (child, inclusion.columns), (parent, inclusion.targets):
        select = (
            f"SELECT {stored.player}, __ax_key FROM {stored.sql} JOIN {keys} ON {matches(columns)} "
            f"WHERE NOT {exogenous.is_exogenous(stored.table)} ORDER BY 1"
        )
        links.append(np.array(list(catalog.run(select, budget).fetchnumpy().values()), np.int64))
    return links[0], links[1]
