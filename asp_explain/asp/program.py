"""Programs, rendered from the templates beside this file."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal, Self

import clingo
import jinja2

from asp_explain.asp.parser import parse_rules
from asp_explain.asp.solver import CORE_GUIDED, Solver
from asp_explain.asp.terms import facts, term
from asp_explain.errors import InputError
from asp_explain.runtime.budget import Budget
from asp_explain.text import Text, TextSource


@cache
def _environment() -> jinja2.Environment:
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


@dataclass(frozen=True, repr=False)
class Program:
    """A generated program. Its `text` runs unchanged in stock clingo."""

    text: str

    def __repr__(self) -> str:
        return f"<Program of {len(self.text.splitlines()):,} lines>"

    def __str__(self) -> str:
        return self.text

    def with_rules(self, rules: TextSource) -> Self:
        """This program with the user's own rules added."""
        added = parse_rules(Text.of(rules, "rules"))
        return replace(self, text=f"{self.text}\n{added.program()}\n")

    def control(self, arguments: Sequence[str] = CORE_GUIDED) -> clingo.Control:
        """A grounded `clingo.Control` in this process, made with clingo's own arguments."""
        control = clingo.Control(["--warn=none", *arguments])
        control.add("base", [], self.text)
        control.ground([("base", [])])
        return control

    def brave(self, time_limit: float | None = None) -> set[clingo.Symbol]:
        """The shown atoms that hold in some optimal model."""
        return self._consequences("brave", Budget.start(time_limit=time_limit))

    def cautious(self, time_limit: float | None = None) -> set[clingo.Symbol]:
        """The shown atoms that hold in every optimal model."""
        return self._consequences("cautious", Budget.start(time_limit=time_limit))

    def _consequences(
        self, mode: Literal["brave", "cautious"], budget: Budget
    ) -> set[clingo.Symbol]:
        with Solver(self.text, budget) as solver:
            outcome = solver.consequences(mode)
        if not outcome.finished:
            budget.check(f"finding the {mode} consequences")
        if outcome.best is None:
            raise InputError(f"the program has no model, so nothing is {mode}. Relax its rules.")
        return {clingo.parse_term(term(atom)) for atom in outcome.best.atoms}
