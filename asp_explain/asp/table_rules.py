"""Users' rules over tables, rewritten to stand inside a generated program.

Each atom of a table becomes an atom of a *view*, which has only the arguments that matter, so
that the other columns never reach clingo. `emp(_,D,S)` with a lone `S` becomes `view0_emp(D)`.
"""

import re
from collections import Counter
from collections.abc import Iterable, Set
from dataclasses import dataclass

import clingo
from clingo import ast
from clingo.ast import AST, ASTType


@dataclass(frozen=True)
class TableView:
    """Some positions of a table's predicate; for `cell`, also the table and column it names."""

    predicate: str
    positions: tuple[int, ...]
    named: tuple[str, ...] = ()


def embed(
    rules: Iterable[str], tables: Set[str], prefix: str
) -> tuple[list[str], dict[TableView, str]]:
    """The rules with a prefix on each predicate and bare words quoted, and their views' names."""
    embedder = _Embedder(tables, prefix)
    return [embedder.rule(text) for text in rules], embedder.views


class _Embedder(ast.Transformer):
    def __init__(self, tables: Set[str], prefix: str) -> None:
        self._tables, self._prefix = tables, prefix
        self.views: dict[TableView, str] = {}

    def rule(self, text: str) -> str:
        nodes: list[AST] = []
        ast.parse_string(text, nodes.append)
        return "\n".join(map(self._rewritten, nodes[-1].unpool()))

    def _rewritten(self, rule: AST) -> str:
        words = Counter(re.findall(r"""(?:"(?:[^"\\]|\\.)*")|[\w']+""", str(rule)))
        self._idle = {"_"} | {word for word, count in words.items() if count == 1}
        return str(self(rule))

    def visit_SymbolicTerm(self, term: AST) -> AST:
        if term.symbol.type != clingo.SymbolType.Function or not term.symbol.name:
            return term
        return term.update(symbol=clingo.String(term.symbol.name))

    def visit_SymbolicAtom(self, atom: AST) -> AST:
        return atom.update(symbol=self._atom(atom.symbol))

    def _atom(self, node: AST) -> AST:
        if node.ast_type == ASTType.UnaryOperation:
            return node.update(argument=self._atom(node.argument))
        arguments = list(map(self, node.arguments))
        if node.name not in self._tables and node.name != "cell":
            return node.update(name=f"{self._prefix}user_{node.name}", arguments=arguments)
        naming = () if node.name in self._tables else (0, 2)
        positions = tuple(
            position
            for position, term in enumerate(arguments)
            if position not in naming
            and not (term.ast_type == ASTType.Variable and term.name in self._idle)
        )
        view = TableView(node.name, positions, tuple(arguments[i].symbol.string for i in naming))
        name = self.views.setdefault(view, f"{self._prefix}view{len(self.views)}_{node.name}")
        return node.update(name=name, arguments=[arguments[position] for position in positions])
