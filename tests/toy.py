"""A result and a command that stand for all others. `python -m tests.toy` runs it."""

import sys
import time
from fractions import Fraction
from types import SimpleNamespace
from typing import Annotated

import numpy as np
import typer

from asp_explain.cli.app import Common, command, main
from asp_explain.cli.output import say
from asp_explain.questions.result import Call, Result
from asp_explain.relational.catalog import Catalog
from asp_explain.report import view
from asp_explain.runtime.budget import Budget
from asp_explain.scores import Scores, Status

#: Text that means something to HTML, Rich, matplotlib, Jinja, a terminal or a spreadsheet.
TRICKY = "<script>document.title='ran'</script>[/b]$\\x$ {{7}}:ok:\x1b[31m"


class Shares(Result):
    """Each name's share of all rows, with a chart of every kind."""

    kind = "shares"
    _methods = ("closed form",)
    program = SimpleNamespace(text=f"% {TRICKY}\n" + "p.\n" * 5000 + "#show p/0.\n")

    def __init__(self, call, names):
        self._names = names
        super().__init__(call)

    @property
    def _status(self):
        return Status.BOUNDED if self._call.budget.expired else Status.EXACT

    def to_frame(self):
        import pandas as pd

        answers = [(name, 1) for name in self._names]
        return pd.DataFrame({"answer": answers, "name": self._names, "share": -0.5})

    def _findings(self):
        return {"share": Fraction(1, len(self._names)), "whole": 1.0}

    @classmethod
    def _audit(cls, document, subject, audit):
        size = subject.load("t", Budget()).size
        audit.require(document["share"] == 1 / size, "the shares do not add up.")
        audit.checked.append("the shares add up.")

    def _view(self, top):
        names, draw = self._names[:top], np.random.default_rng(0)
        values = draw.normal(size=(1000, len(names)))
        edges = [draw.choice(len(names), 2).tolist() for _ in range(100)]
        charts = [
            view.Ranking(TRICKY, names, Scores.from_hits(np.arange(len(names))[::-1], 100)),
            view.Hypergraph("Witnesses", dict(enumerate(names)), edges, frozenset([1]), TRICKY, 0),
            view.Waterfall("One entity", 0.5, names, values[0]),
            view.BeforeAfter("Changes", [(names[0], names[0], TRICKY)]),
            view.Beeswarm("All entities", names, values, values),
            view.Ranking("Nothing known", names, Scores.unknown(len(names), -np.inf, np.inf)),
        ]
        rows = [(name, "1/3") for name in names]
        omitted = len(self._names) - len(rows)
        section = view.Section(f"{names[0]} comes first.", ["row", TRICKY], rows, omitted, charts)
        return view.View(TRICKY, [section], [TRICKY], {"share": TRICKY})


def shares_of(source, budget):
    catalog = Catalog(source)
    stored = catalog.load("t", Budget())
    names = [name for name, _ in catalog.run(f"FROM {stored.sql}", Budget()).fetchall()]
    call = Call(catalog, {"database": catalog.source}, {"sql": TRICKY}, catalog.inputs, budget)
    return Shares(call, names)


def shares(data: Annotated[str, typer.Argument()], common: Common, endless: bool = False):
    budget = Budget.start(**common.options)
    result = shares_of(data, budget)
    if endless:
        say("working")
        while not budget.expired:
            time.sleep(0.01)
        return Shares(result._call, result._names)
    return result


if __name__ == "__main__":
    if "verify" in sys.argv:
        from asp_explain import verification

        verification.RESULT_TYPES += (Shares,)
    command(shares)
    main()
