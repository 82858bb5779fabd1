"""Any answer-set program over tables. Its answers are its brave or its cautious consequences."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from asp_explain.arrays import Ints
from asp_explain.asp.ground_program import GroundProgram
from asp_explain.asp.grounder import Grounder, Reasoning
from asp_explain.asp.program import render
from asp_explain.asp.solver import Solver
from asp_explain.asp.syntax import (
    Constant,
    Kind,
    Literal,
    Rules,
    Signature,
    Statement,
    Variable,
    walk,
)
from asp_explain.asp.terms import Atom
from asp_explain.errors import InputError, UnsupportedError, notify
from asp_explain.formulas.formula import TRUE
from asp_explain.relational.catalog import ROW, Catalog, Stored
from asp_explain.relational.datalog.schema import dependencies, derived_columns, predicate_of
from asp_explain.relational.exogenous import Exogenous
from asp_explain.relational.programs.bound_rules import bind
from asp_explain.relational.programs.lineage import lineage_of
from asp_explain.relational.provenance.frames import Frame, Workspace
from asp_explain.relational.written.select import RowsOf, all_rows
from asp_explain.runtime.budget import Budget

PRESENT = ("present", 1)

_ANSWER = "answer'"  # Derived from the predicate that is asked for, which may be a table's.

#: A row's table and id. The id alone will not do, as each table split into segments starts at 0.
RowKey = tuple[str, int]


class TableProgram:
    """The answers have the `columns` c1…cn, which the user knows by `names`."""

    def __init__(
        self, rules: Rules, reasoning: Reasoning, catalog: Catalog, budget: Budget
    ) -> None:
        self.text, self.reasoning, self._catalog = rules.source, reasoning, catalog
        head = answer_head(rules)
        kept = [statement for statement in rules.statements if statement.kind != Kind.SHOW]
        # clingo takes an atom that nothing defines to be false, and so does this.
        bound = bind([*kept, _answer_rule(head)], catalog, budget, on_undefined=notify)
        #: Whether one ground program serves every subset of the rows.
        self.grounds_once = not _externals_read_rows(kept, catalog)
        self._encodings = bound.arguments[_ANSWER, len(head.arguments)]
        self._shown: Signature = f"user_{_ANSWER}", len(head.arguments)
        self._rules = bound.rules("")
        self._ground: dict[object, GroundProgram] = {}  # By the players of the rows.
        names = bound.view_names("")
        #: What each row contributes to the views.
        self._atoms = [
            ((view.table.name, cast(int, row)), Atom(name, tuple(cells)))
            for name, view in zip(names, bound.views, strict=True)
            for row, *cells in bound.rows(view, budget)
        ]
        tables = (view.table.name for view in bound.views)
        self.tables = {name: catalog.load(name, budget, ()) for name in tables}
        self.columns = derived_columns(len(head.arguments))
        self._ambiguous = self._ambiguous_arguments(budget)
        self.names = [
            term.name if isinstance(term, Variable) else column
            for term, column in zip(head.arguments, self.columns, strict=True)
        ]

    def consequences(self, rows_of: RowsOf, scratch: str, budget: Budget) -> str:
        """A SELECT of the answers. clingo runs the program afresh, with these rows as facts."""
        present: set[RowKey] = set()
        for name, stored in self.tables.items():
            select = f"SELECT {ROW} + {stored.offset} FROM {rows_of(stored)}"
            present.update((name, row) for (row,) in self._catalog.run(select, budget).fetchall())
        with Solver(self._text(dict.fromkeys(present)), budget) as solver:
            outcome = solver.consequences(self.reasoning)
        if not outcome.finished:
            budget.check("solving the program")
        if outcome.impossible and rows_of is all_rows:
            notify(
                f"{self.text.name} has no answer set. To find the facts at fault, give it as the "
                "constraints of `repairs`, and see their `conflicts()`, or of `blame`."
            )
        answers = outcome.best.atoms if outcome.best else ()
        columns = ", ".join(self.columns) or "holds"
        return f"SELECT {columns} FROM {self.relation(list(answers), scratch)} ORDER BY ALL"

    def trace(self, space: Workspace) -> Frame:
        """Only a stratified ground program is a formula as it stands."""
        if not self.grounds_once:
            message = "an `#external` of this program depends on the rows, so it has no lineage."
            raise UnsupportedError(message, self.text.name)
        players = self._players(lambda stored: f"-1 - nullif({space.gate_of(stored)}, {TRUE})")
        program = self.ground(players, space.budget)
        answers = list(program.outputs)
        part = program.bearing_on(program.outputs.values())
        if not part.is_stratified:
            raise UnsupportedError(
                "this program can have several answer sets, so it has no lineage.", self.text.name
            )
        inputs = np.array([name.arguments[0] for name in part.inputs.values()], dtype=np.int64)
        leaves = dict(zip(part.inputs, space.nodes(-1 - inputs).tolist(), strict=True))
        nodes = lineage_of(part, leaves, list(program.outputs.values()), space.builder)
        gate = space.name()
        relation = self.relation(answers, space.scratch(), **{gate: nodes})
        return Frame((relation,), tuple(self.columns), (gate,))

    def players_of_rows(self, exogenous: Exogenous) -> dict[RowKey, int | None]:
        """The player of each row; None for a row that is always present."""

        def player_of(stored: Stored) -> str:
            return f"if({exogenous.is_exogenous(stored.table)}, NULL, {stored.player})"

        return self._players(player_of)

    def _players(self, player_of: Callable[[Stored], str]) -> dict[RowKey, int | None]:
        players: dict[RowKey, int | None] = {}
        for name, stored in self.tables.items():
            select = f"SELECT {ROW} + {stored.offset}, {player_of(stored)} FROM {stored.sql}"
            rows = self._catalog.run(select, Budget()).fetchall()
            players.update(((name, row), player) for row, player in rows)
        return players

    def ground(self, players: Mapping[RowKey, int | None], budget: Budget) -> GroundProgram:
        """The ground program whose inputs are the players, and whose outputs are the answers."""
        key = tuple(players.items())
        if key not in self._ground:
            with Grounder() as grounder:
                text = self._text(players)
                self._ground[key] = grounder.ground(text, PRESENT, [self._shown], budget)
        return self._ground[key]

    def relation(self, answers: Sequence[Atom], name: str, **extra: Ints) -> str:
        """Answer atoms as the rows of an SQL relation, with some more columns."""
        cells = {}
        for at, (column, encoding) in enumerate(zip(self.columns, self._encodings, strict=True)):
            quoted = at in self._ambiguous
            texts = [encoding.cell(one.arguments[at], quoted) for one in answers]
            cells[column] = np.array(texts, object)
        self._catalog.register(name, {**cells, **extra, "holds": np.ones(len(answers), bool)})
        typed = (
            f"{column}::VARCHAR::{encoding.cell_type} AS {column}"
            for column, encoding in zip(cells, self._encodings, strict=True)
        )
        return f"(SELECT {', '.join([*typed, *extra, 'holds'])} FROM {name})"

    def _ambiguous_arguments(self, budget: Budget) -> set[int]:
        """Those at which some subsets of the rows give terms of one text, as `1` and `"1"` are."""
        mixed = {at: one for at, one in enumerate(self._encodings) if one.mixed}
        if not mixed:
            return set()
        answers = self.ground(self.players_of_rows(Exogenous()), budget).outputs
        terms = {at: {answer.arguments[at] for answer in answers} for at in mixed}
        return {at for at, own in terms.items() if len(set(map(mixed[at].cell, own))) < len(own)}

    def _text(self, players: Mapping[RowKey, int | None]) -> str:
        """The program on the rows that have an entry."""
        atoms = [(atom, players[row]) for row, atom in self._atoms if row in players]
        inputs = sorted({player for _, player in atoms if player is not None})
        return render(
            "knowledge/rows_as_inputs",
            players=inputs,
            atoms=atoms,
            rules=self._rules,
            shown=self._shown,
        )


def answer_head(rules: Rules) -> Literal:
    """An atom of the predicate that is asked for: `answer`, or else that of a single `#show`."""
    heads = [head for statement in rules.statements for head in statement.head]
    asked = {head.signature for head in heads if head.predicate == "answer"}
    if not asked:
        shows = (statement for statement in rules.statements if statement.kind == Kind.SHOW)
        asked = {show.signature for show in shows if show.signature}
    if len(asked) != 1:
        problem = "no rule derives `answer`" if not asked else "several predicates are asked for"
        remedy = "Write answer(X) :- …, or name the predicate with a single `#show p/n.`"
        raise InputError(f"{problem}. {remedy}", rules.source.name)
    [(name, arity)] = asked
    unnamed = Literal(name, (Constant(0),) * arity, place=rules.source.name)
    return next((head for head in heads if head.signature in asked), unnamed)


def _externals_read_rows(statements: Sequence[Statement], catalog: Catalog) -> bool:
    """Whether the rows decide which atoms are true or free externals. The grounder settles that."""
    reads = dependencies(statements)
    read: set[str] = set()
    for statement in statements:
        if statement.text.startswith("#external") and not statement.text.endswith("[false]"):
            for atom in (one for one in walk(*statement.clauses) if isinstance(one, Literal)):
                read |= {atom.predicate, *reads.get(atom.predicate, ())}
    own_facts = (name.partition("/")[0] for name in catalog.names)
    return not read.isdisjoint({"cell", *own_facts, *map(predicate_of, catalog.names)})


def _answer_rule(head: Literal) -> Statement:
    arguments = tuple(Variable(f"X{at}") for at in range(len(head.arguments)))
    asked = replace(head, arguments=arguments)
    return Statement("", (Literal(_ANSWER, arguments),), (asked,), True, (), place=head.place)
