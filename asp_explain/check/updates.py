"""Update repairs, checked against their definition."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from typing import Any, NamedTuple

from asp_explain.check.audit import Audit
from asp_explain.check.repairs import (
    SPOT_CHECKS,
    Instance,
    check_proof_claims,
    evenly_spaced,
    require_admissible,
)
from asp_explain.text import counted

_MOST_TRIALS = 200  # Smaller sets of changes, each of which takes a run of the constraints.


class CellChange(NamedTuple):
    table: str
    row: int
    column: str
    source: int | None  # The row whose value the cell takes; None for NULL.


@dataclass(frozen=True)
class UpdateInstance:
    violated: Callable[[Iterable[CellChange]], object]  # A constraint that then fails, or None.
    values: Callable[[str, str, Sequence[int]], list[Any]]  # Of some rows in a table's column.
    sizes: Mapping[str, int]
    updatable: Set[tuple[str, str]]  # The right sides of the dependencies.
    only_dependencies: bool
    rows: Instance  # It knows the rows' weights and protection.

    def cost(self, changes: Iterable[CellChange]) -> float:
        times = Counter((change.table, change.row) for change in changes)
        by_times = defaultdict(set)
        for row, count in times.items():
            by_times[count].add(row)
        return sum(count * self.rows.cost(rows) for count, rows in by_times.items())


def audit_updates(document: Mapping[str, Any], instance: UpdateInstance, audit: Audit) -> None:
    all_are_least = document["proved"] and not instance.rows.penalties
    for listed in document["updates"][:SPOT_CHECKS]:
        changes = _read(listed, instance, audit)
        touched = {(change.table, change.row) for change in changes}
        audit.require(not instance.rows.protected(touched), "a repair changes an exogenous row.")
        broken = instance.violated(changes)
        audit.require(not broken, f"after the changes, the tables still violate {broken}.")
        require_admissible({change[:3] for change in changes}, instance.rows, audit)
        if all_are_least or listed is document["updates"][0]:
            cost, claimed = instance.cost(changes), document["cost"]
            audit.require(math.isclose(cost, claimed), f"a repair costs {cost:g}, not {claimed:g}.")
    replayed = min(len(document["updates"]), SPOT_CHECKS)
    audit.require(replayed, "no repair is listed.")
    audit.checked.append(f"{counted(replayed, 'repair')} replayed on the constraints.")
    if replayed < len(document["updates"]):
        audit.trusted.append("the listed repairs that were not replayed.")
    if document["complete"] and len(document["updates"]) != document["arguments"]["limit"]:
        audit.trusted.append("that no further repair exists, which rests on the solver.")
    if all_are_least:
        _check_least(_read(document["updates"][0], instance, audit), instance, audit)
    else:
        audit.trusted.append("the lower bound and the other repairs, which rest on the solver.")
    check_proof_claims(document, audit)


def _read(
    listed: Sequence[Mapping[str, Any]], instance: UpdateInstance, audit: Audit
) -> list[CellChange]:
    """The changes of single cells, once their old and new values are found to be as stated."""
    by_column = defaultdict(list)
    for line in listed:
        by_column[line["table"], line["column"]].append(line)
    changes: list[CellChange] = []
    for (table, column), lines in by_column.items():
        given = [line for line in lines if line["source"] is not None]
        allowed = (table, column) in instance.updatable or not given
        audit.require(allowed, f"no dependency determines `{table}.{column}`, yet it is updated.")
        olds = instance.values(table, column, [row for line in lines for row in line["rows"]])
        news = instance.values(table, column, [line["source"] for line in given])
        stated = [line["old"] for line in lines for _ in line["rows"]] == olds
        stated &= news == [line["new"] for line in given]
        stated &= all(line["new"] is None for line in lines if line["source"] is None)
        audit.require(stated, f"the values of `{table}.{column}` are not as the changes say.")
        changes += (
            CellChange(table, row, column, one["source"]) for one in lines for row in one["rows"]
        )
    audit.require(len({change[:3] for change in changes}) == len(changes), "a cell changes twice.")
    return changes


def _check_least(changes: list[CellChange], instance: UpdateInstance, audit: Audit) -> None:
    sample = evenly_spaced(changes)
    for spared in sample:
        others = [change for change in changes if change != spared]
        audit.require(instance.violated(others), f"a repair need not change {spared[:3]}.")
    if sample:
        audit.checked.append(f"{len(sample):,} of {len(changes):,} changes are each needed.")
    cheaper = _all_cheaper(instance.cost(changes), instance)
    if cheaper is None:
        audit.trusted.append("that no smaller repair exists, which rests on the solver.")
        return
    audit.require(all(map(instance.violated, cheaper)), "a smaller repair exists.")
    audit.checked.append("no smaller set of changes satisfies the dependencies.")


def _all_cheaper(cost: float, instance: UpdateInstance) -> list[tuple[CellChange, ...]] | None:
    """Every set of updates that costs less, or None if they are too many to try."""
    if not instance.only_dependencies or instance.rows.players is None:
        return None
    options = list(_options(instance))
    if math.prod(len(own) + 1 for own in options) > 100 * _MOST_TRIALS:
        return None
    weights = {(first.table, first.row): instance.cost([first]) for first, *_ in options}
    cheaper = []
    for choice in itertools.product(*([None, *own] for own in options)):  # None keeps the cell.
        changes = tuple(filter(None, choice))
        if sum(weights[change.table, change.row] for change in changes) < cost * (1 - 1e-9):
            cheaper.append(changes)
    return cheaper if len(cheaper) <= _MOST_TRIALS else None


def _options(instance: UpdateInstance) -> Iterator[list[CellChange]]:
    """For each cell that may change, the changes to the other values of its column."""
    for table, column in sorted(instance.updatable):
        values = instance.values(table, column, range(instance.sizes[table]))
        sources = {repr(value): row for row, value in enumerate(values) if value is not None}
        for row, value in enumerate(values):
            others = [source for text, source in sources.items() if text != repr(value)]
            if others and (table, row) in (instance.rows.players or ()):
                yield [CellChange(table, row, column, source) for source in others]
