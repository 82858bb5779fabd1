"""Users' rules about one entity, rewritten to hold for each of many.

`:- changed(age), old.` becomes `broken(World,1) :- changed(World,age); user_old(World);
world(World).` The prefix keeps the user's predicates apart from a template's own.
"""

from collections.abc import Mapping, Set
from dataclasses import dataclass

import clingo
from clingo import ast
from clingo.ast import AST, ASTType

Signature = tuple[str, int]


@dataclass(frozen=True)
class Lifting:
    prefix: str
    kept: Set[Signature]  # Predicates that get no prefix.
    shared: Set[Signature]  # Predicates that are the same in every world.
    synonyms: Mapping[str, str]  # Constants and strings to respell, as ASP text.

    def rule(self, text: str, number: int) -> str:
        """One parsed rule for every `world/1`. A denial derives `broken(World,number)`."""
        world = "World"
        while world in text:
            world += "'"
        lifter = _Lifter(self, world)
        rule = _parse(text)
        head, body = lifter(rule.head), list(map(lifter, rule.body))
        frame = _parse(f"broken({world},{number}) :- world({world}).")
        if str(head) == "#false":
            head = frame.head
        elif not lifter.lifted:
            return str(rule.update(head=head, body=body))
        return str(rule.update(head=head, body=[*body, *frame.body]))


class _Lifter(ast.Transformer):
    def __init__(self, lifting: Lifting, world: str) -> None:
        self._lifting, self._world = lifting, world
        self.lifted = False

    def visit_SymbolicAtom(self, atom: AST) -> AST:
        return atom.update(symbol=self._predicate(atom.symbol))

    def visit_SymbolicTerm(self, term: AST) -> AST:
        synonym = self._lifting.synonyms.get(str(term))
        return term if synonym is None else term.update(symbol=clingo.parse_term(synonym))

    def _predicate(self, node: AST) -> AST:
        if node.ast_type == ASTType.Pool:
            return node.update(arguments=list(map(self._predicate, node.arguments)))
        if node.ast_type == ASTType.UnaryOperation:
            return node.update(argument=self._predicate(node.argument))
        signature, arguments = (node.name, len(node.arguments)), list(map(self, node.arguments))
        if signature not in self._lifting.shared:
            arguments.insert(0, ast.Variable(node.location, self._world))
            self.lifted = True
        prefix = "" if signature in self._lifting.kept else self._lifting.prefix
        return node.update(name=prefix + node.name, arguments=arguments)


def _parse(text: str) -> AST:
    nodes: list[AST] = []
    ast.parse_string(text, nodes.append)
    return nodes[-1]
