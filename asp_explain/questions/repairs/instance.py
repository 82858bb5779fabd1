"""The tables and constraints of a stored result, as the checks in `check/repairs.py` ask them."""

from collections.abc import Iterator, Mapping, Set
from itertools import islice
from typing import Any

import numpy as np

from asp_explain.arrays import Rows
from asp_explain.check.repairs import BRUTE_FORCE_LIMIT, Instance, Name
from asp_explain.questions.repairs.weights import are_exogenous, weights_of
from asp_explain.relational.catalog import Catalog
from asp_explain.relational.constraints.kinds import Constraints
from asp_explain.relational.constraints.reader import read_constraints
from asp_explain.relational.constraints.replay import violated
from asp_explain.relational.exogenous import Exogenous
from asp_explain.runtime.budget import Budget
from asp_explain.text import Text


def constraints_of(arguments: Mapping[str, Any], catalog: Catalog) -> Constraints:
    texts = [Text(content, "constraints") for content in arguments["constraints"]]
    return read_constraints(texts, catalog, arguments["constants"], Budget())


def instance_of(arguments: Mapping[str, Any], catalog: Catalog) -> Instance:
    """The question in a JSON document, read afresh and run as plain SQL."""
    budget, constraints = Budget(), constraints_of(arguments, catalog)
    exogenous = Exogenous.of(arguments.get("exogenous"), catalog, budget)

    def ids(names: Set[Name]) -> Rows:
        offsets = {table: catalog.load(table, budget, ()).offset for table in {n[0] for n in names}}
        return np.array([offsets[name[0]] + name[1] for name in names], dtype=np.int64)

    def cost(names: Set[Name]) -> float:
        return float(weights_of(ids(names), arguments.get("weights") or {}, catalog, budget).sum())

    def touches_protected(names: Set[Name]) -> bool:
        return bool(are_exogenous(ids(names), exogenous, catalog, budget).any())

    first = list(islice(_names(constraints, bool(arguments.get("cells"))), BRUTE_FORCE_LIMIT + 1))
    free = None
    if len(first) <= BRUTE_FORCE_LIMIT:
        free = [name for name in first if not touches_protected({name})]
    return Instance(
        violated=lambda names: violated(constraints, names, budget),
        cost=cost,
        protected=touches_protected,
        players=free,
        complete=not constraints.embedded,
    )


def _names(constraints: Constraints, cells: bool) -> Iterator[Name]:
    """Every row or cell that the constraints read."""
    read = constraints.columns
    for stored in constraints.load(Budget()).values():
        table = stored.table.name
        for row in range(stored.size):
            if cells:
                yield from ((table, row, column) for column in sorted(read[table]))
            else:
                yield table, row
