"""One grounding, asked about under many sets of facts."""

import numpy as np
import pytest

from asp_explain.asp.grounder import Grounder
from asp_explain.errors import LimitError
from asp_explain.runtime.budget import Budget


def test_it_answers_again_after_the_time_ran_out():
    text = "#external f(0). answer :- f(0)."
    with Grounder() as grounder:
        program = grounder.ground(text, ("f", 1), [("answer", 0)], Budget())
        [goal] = program.outputs.values()
        question = program, goal, "brave", np.array([[False], [True]])
        with pytest.MonkeyPatch.context() as patch, pytest.raises(LimitError):
            patch.setattr("asp_explain.runtime.worker.Hosted._receive", time_out)
            grounder.entailed(*question, Budget())
        assert list(grounder.entailed(*question, Budget())) == [False, True]


def time_out(*_):
    raise LimitError("the time ran out.")
