"""The tables and constraints of a stored result, as the checks in `check/repairs.py` ask them."""

from collections.abc import Collection, Iterator, Mapping, Set
from itertools import islice
from typing import Any

import numpy as np

from asp_explain.arrays import Rows
from asp_explain.check.claims import Name
from asp_explain.check.repairs import BRUTE_FORCE_LIMIT, Instance
from asp_explain.questions.repairs.admissibility import RepairAdmissibility
from asp_explain.questions.repairs.reduction import at_risk
from asp_explain.questions.repairs.weights import are_exogenous, weights_of
from asp_explain.relational.catalog import Catalog
from asp_explain.relational.constraints.embedded import Embedded, embedded
from asp_explain.relational.constraints.kinds import Constraints, Stated
from asp_explain.relational.constraints.players import Players
from asp_explain.relational.constraints.reader import read_constraints
from asp_explain.relational.constraints.replay import violated
from asp_explain.relational.constraints.violations import ground
from asp_explain.relational.exogenous import Exogenous
from asp_explain.relational.policies.knowledge import RepairKnowledge, given_predicates
from asp_explain.runtime.budget import Budget
from asp_explain.text import Text


def constraints_of(arguments: Mapping[str, Any], catalog: Catalog) -> Constraints:
    texts = [Text(content, "constraints") for content in arguments["constraints"]]
    return read_constraints(texts, catalog, arguments["constants"], Budget())


def instance_of(arguments: Mapping[str, Any], catalog: Catalog) -> Instance:
    """The question in a JSON document, read afresh and run as plain SQL or by stock clingo."""
    budget, constraints = Budget(), constraints_of(arguments, catalog)
    exogenous = Exogenous.of(arguments.get("exogenous"), catalog, budget)

    def ids(names: Collection[Name]) -> Rows:
        offsets = {table: catalog.load(table, budget, ()).offset for table in {n[0] for n in names}}
        return np.array([offsets[name[0]] + name[1] for name in names], dtype=np.int64)

    def cost(names: Set[Name]) -> float:
        return float(weights_of(ids(names), arguments.get("weights") or {}, catalog, budget).sum())

    def touches_protected(names: Set[Name]) -> bool:
        return bool(are_exogenous(ids(names), exogenous, catalog, budget).any())

    grounded = embedded(constraints.embedded, catalog, budget) if constraints.embedded else None

    def first_violated(names: Set[Name]) -> Stated | str | None:
        if grounded and not grounded.allows(ids(names), budget):
            return "the rules with aggregates or choices"
        return violated(constraints, names, budget)

    cells, knowledge = bool(arguments.get("cells")), _knowledge_of(arguments, catalog)
    first = list(islice(_names(constraints, grounded, knowledge, cells), BRUTE_FORCE_LIMIT + 1))
    free = None
    if len(first) <= BRUTE_FORCE_LIMIT:
        free = [name for name in first if not touches_protected({name})]

    def everything() -> set[Name]:
        names = list(_names(constraints, grounded, knowledge, cells))
        protected = are_exogenous(ids(names), exogenous, catalog, budget)
        return {name for name, stays in zip(names, protected, strict=True) if not stays}

    admissibility = RepairAdmissibility.of(knowledge) if knowledge else None
    return Instance(
        violated=first_violated,
        cost=cost,
        protected=touches_protected,
        players=free,
        everything=everything,
        monotone=not constraints.beyond_denials,
        penalties=admissibility,
        translated=admissibility is not None and not admissibility.as_written,
    )


def contested_rows(arguments: Mapping[str, Any], catalog: Catalog) -> set[Name] | None:
    """The rows in a violation, where no repair deletes any other; else None."""
    constraints, players = constraints_of(arguments, catalog), Players(catalog)
    if constraints.general or constraints.embedded or arguments.get("knowledge"):
        return None
    conflicts = at_risk(ground(constraints, players, Budget()), Budget())
    return set(players.names(np.unique(conflicts.player)))


def _knowledge_of(arguments: Mapping[str, Any], catalog: Catalog) -> RepairKnowledge | None:
    texts = [Text(content, "knowledge") for content in arguments.get("knowledge") or ()]
    given = given_predicates(bool(arguments.get("cells")), bool(arguments.get("update")))
    return RepairKnowledge.read(texts, catalog, given, arguments["constants"], Budget())


def _names(
    constraints: Constraints,
    grounded: Embedded | None,
    knowledge: RepairKnowledge | None,
    cells: bool,
) -> Iterator[Name]:
    """Every row or cell that the constraints read, and those that the knowledge may demand."""
    read = constraints.columns
    viewed = [view.table.name for view in grounded.rules.views] if grounded else []
    for table in dict.fromkeys([*read, *viewed, *(knowledge.repaired_tables if knowledge else ())]):
        stored = constraints.catalog.load(table, Budget(), ())
        demanded = knowledge.demanded_columns(stored.table) if knowledge else set()
        columns = sorted(demanded.union(read.get(table, ())))
        for row in range(stored.size):
            if cells:
                yield from ((table, row, column) for column in columns)
            else:
                yield table, row
