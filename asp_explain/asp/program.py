"""Programs, rendered from the templates beside this file."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import TYPE_CHECKING, Literal, Protocol, Self

from asp_explain.asp.constants import CallConstants
from asp_explain.asp.solver import CORE_GUIDED, SUBSET_MINIMAL, Solver
from asp_explain.asp.syntax import Statement
from asp_explain.asp.terms import Atom, facts, term
from asp_explain.errors import InputError
from asp_explain.runtime.budget import Budget
from asp_explain.text import Text, TextSource

if TYPE_CHECKING:  # Both are slow to load, and many calls need neither.
    import clingo
    import jinja2

_ADDED_RULES = "\n% The rules that were added to this program.\n"


@cache
def _environment() -> "jinja2.Environment":
    import jinja2

    # Jinja's own delimiters clash with ASP's braces: `{#true : a}` would open a comment.
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("asp_explain.asp"),
        block_start_string="<%",
        block_end_string="%>",
        variable_start_string="<<",
        variable_end_string=">>",
        comment_start_string="<#",
        comment_end_string="#>",
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(term=term, facts=facts)
    return environment


def render(template: str, /, **context: object) -> str:
    """Fill `templates/<template>.lp.j2`. Users' values pass the `term` or `facts` filter."""
    return _environment().get_template(f"{template}.lp.j2").render(context)


class Vocabulary(Protocol):
    """What a program lets added rules read."""

    def join(self, statements: Sequence[Statement], budget: Budget) -> str:
        """Check the statements, and return them renamed, with the facts that they read."""


@dataclass(frozen=True, repr=False)
class Program:
    """A generated program. Its `text` runs unchanged in stock clingo."""

    text: str
    #: Without one, added rules read and extend the program's own predicates.
    vocabulary: Vocabulary | None = field(default=None, kw_only=True, compare=False)
    #: Whether only the models count that are subset-minimal in the atoms under `#heuristic`.
    minimal: bool = field(default=False, kw_only=True)
    _added: tuple[Text, ...] = field(default=(), kw_only=True, compare=False)
    _constants: CallConstants = field(default_factory=CallConstants, kw_only=True, compare=False)

    def __repr__(self) -> str:
        return f"<Program of {len(self.text.splitlines()):,} lines>"

    def __str__(self) -> str:
        return self.text

    def with_rules(self, rules: TextSource) -> Self:
        """This program with the user's own rules added. They may read those added before."""
        added = (*self._added, Text.of(rules, "rules"))
        if self.vocabulary is None:
            own = self._constants.parse(added[-1], added).program()
            return replace(self, text=f"{self.text}\n{own}\n", _added=added)
        parsed = (self._constants.parse(text, added) for text in added)
        statements = [one for rules in parsed for one in rules.statements]
        generated, _, _ = self.text.partition(_ADDED_RULES)
        joined = self.vocabulary.join(statements, Budget())
        return replace(self, text=f"{generated}{_ADDED_RULES}{joined}\n", _added=added)

    def control(self, arguments: Sequence[str] = CORE_GUIDED) -> "clingo.Control":
        """A grounded `clingo.Control` in this process, made with clingo's own arguments."""
        from asp_explain.asp.session import grounded

        return grounded(self.text, arguments)

    def brave(self, time_limit: float | None = None) -> set["clingo.Symbol"]:
        """The shown atoms that hold in some optimal model."""
        return self._consequences("brave", Budget.start(time_limit=time_limit))

    def cautious(self, time_limit: float | None = None) -> set["clingo.Symbol"]:
        """The shown atoms that hold in every optimal model."""
        return self._consequences("cautious", Budget.start(time_limit=time_limit))

    def _consequences(
        self, mode: Literal["brave", "cautious"], budget: Budget
    ) -> set["clingo.Symbol"]:
        import clingo

        with Solver(self.text, budget, SUBSET_MINIMAL if self.minimal else CORE_GUIDED) as solver:
            # clingo cannot combine its brave and cautious modes with subset-minimality.
            outcome = solver.models(limit=None) if self.minimal else solver.consequences(mode)
        if not outcome.finished:
            budget.check(f"finding the {mode} consequences")
        if not outcome.models:
            raise InputError(f"the program has no model, so nothing is {mode}. Relax its rules.")
        combine = frozenset[Atom].union if mode == "brave" else frozenset[Atom].intersection
        atoms = combine(*(model.atoms for model in outcome.models))
        return {clingo.parse_term(term(atom)) for atom in atoms}
