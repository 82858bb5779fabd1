"""Users' rules about one entity, rewritten to hold in each of many *worlds*.

A world is one candidate, so a program can reason about several at once. Each predicate that
depends on the candidate gets the world as a first argument:

    :- changed(age), old.    becomes    broken(World,1) :- changed(World,age), user_old(World), …
    :~ changed(age). [2@1]   becomes    penalty(World,1,2,()) :- changed(World,age), …
"""

from collections.abc import Sequence, Set
from dataclasses import dataclass, replace

from asp_explain.asp.overflow import guarded_text
from asp_explain.asp.syntax import (
    Clause,
    Constant,
    Kind,
    Literal,
    Located,
    Signature,
    Variable,
    transform,
    variables,
)
from asp_explain.asp.vocabulary import as_penalty, penalty_rules, with_prefix

_PENALTY = "penalty"


@dataclass(frozen=True)
class Worlds:
    prefix: str
    given: Set[Signature]  # The predicates that get no prefix.
    shared: Set[Signature]  # The predicates that are the same in every world.

    def text(self, clauses: Sequence[Clause], number: int) -> str:
        """One statement for every `world/1`. A denial derives `broken(World,number)`."""
        text = guarded_text(self._rewritten(clause, number) for clause in clauses)
        if clauses and clauses[0].kind == Kind.WEAK:
            text += "\n" + penalty_rules(_PENALTY, clauses[0].place, per_world=True)
        return text

    def _rewritten(self, clause: Clause, number: int) -> Clause:
        world = Variable("World")
        while world in variables(clause):
            world = Variable(world.name + "'")

        def rewrite(node: Located) -> Located:
            if not isinstance(node, Literal):
                return node
            renamed = with_prefix(node, self.prefix, self.given)
            if node.signature in self.shared:
                return renamed
            return replace(renamed, arguments=(world, *node.arguments))

        rule = transform(clause, rewrite)
        if rule.kind == Kind.WEAK:
            rule = as_penalty(rule, _PENALTY, world)
        elif not rule.head:
            rule = replace(rule, head=(Literal("broken", (world, Constant(number))),))
        if world not in variables(rule):
            return rule
        return replace(rule, body=(*rule.body, Literal("world", (world,))))
