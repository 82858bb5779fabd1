"""The lineage of every tuple that rules derive."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from asp_explain.asp.syntax import Statement
from asp_explain.formulas.formula import Groups
from asp_explain.relational.datalog.evaluation import evaluate
from asp_explain.relational.datalog.program import Datalog
from asp_explain.relational.datalog.schema import Stratum, derived_columns
from asp_explain.relational.provenance.frames import Frame, Workspace
from asp_explain.relational.provenance.joins import distinct, fixpoint, union_all

_GATE = "__gate"


def trace_rules(space: Workspace, datalog: Datalog) -> dict[str, Frame]:
    """A frame of c1…cn for each derived predicate, with all that any sub-instance derives."""
    tables = datalog.load(space.budget)
    relations = {
        name: f"(SELECT *, {space.gate_of(stored)} AS {_GATE} FROM {stored.sql})"
        for name, stored in tables.items()
    }
    possible: Mapping[str, str] = {}
    if any(stratum.recursive for stratum in datalog.strata):
        plain = {name: stored.sql for name, stored in tables.items()}
        possible = evaluate(datalog, plain, space.scratch, space.budget, negation=False)
    rules = _RuleTracer(space, datalog, relations)
    frames: dict[str, Frame] = {}
    for stratum in datalog.strata:
        frames |= rules.settle(stratum, possible)
        rules = rules.reading(frames)
    return frames


@dataclass(frozen=True)
class _RuleTracer:
    space: Workspace
    datalog: Datalog
    relations: Mapping[str, str]

    def reading(self, frames: Mapping[str, Frame]) -> "_RuleTracer":
        added = {
            name: f"({frame.select([*frame.columns, f'{frame.gates[0]} AS {_GATE}'])})"
            for name, frame in frames.items()
        }
        return replace(self, relations={**self.relations, **added})

    def settle(self, stratum: Stratum, possible: Mapping[str, str]) -> dict[str, Frame]:
        if not stratum.recursive:
            return {
                name: distinct(self.space, frame) for name, frame in self._derive(stratum).items()
            }
        columns = {name: self._columns(name) for name in stratum.predicates}
        heads = {
            name: self.space.listing(Frame((f"(FROM {possible[name]} ORDER BY ALL)",), own))
            for name, own in columns.items()
        }
        frames = fixpoint(self.space, heads, lambda frames: self.reading(frames)._derive(stratum))
        return {name: frames[name].keeping(own) for name, own in columns.items()}

    def _columns(self, predicate: str) -> tuple[str, ...]:
        return tuple(derived_columns(len(self.datalog.types[predicate])))

    def _derive(self, stratum: Stratum) -> dict[str, Frame]:
        frames: dict[str, list[Frame]] = {}
        for rule in stratum.rules:
            frames.setdefault(rule.head[0].predicate, []).append(self._fire(rule))
        return {name: union_all(self.space, own) for name, own in frames.items()}

    def _fire(self, rule: Statement) -> Frame:
        space, join = self.space, self.datalog.join(rule)

        def relation_of(predicate: str, _: int) -> str:
            return self.relations[predicate]

        gates = {space.name(): f"{one.alias}.{_GATE}" for one in join.positive}
        # For each negated atom, the gates of the rows that would make it true.
        refuters = {
            space.name(): f"(SELECT list({_GATE}) FROM {one.sql(relation_of)} WHERE {one.match})"
            for one in join.negated
        }
        extra = [f"{sql} AS {name}" for name, sql in (gates | refuters).items()]
        columns = self._columns(rule.head[0].predicate)
        frame = Frame(
            (f"({join.sql(relation_of, extra, negation=False)})",),
            (*columns, *refuters),
            tuple(gates),
        )
        if not refuters:
            return frame
        rows = space.listing(frame)
        lines, refuting = space.fetch(
            f"SELECT rowid, unnest(flatten([{', '.join(refuters)}])) FROM {rows.table} ORDER BY ALL"
        )
        refuted = space.builder.some_in(Groups(lines, len(rows)), space.nodes(np.asarray(refuting)))
        holds = space.builder.all_of(rows.gates, space.builder.negation(refuted))
        return space.gated(rows, holds).keeping(columns)
