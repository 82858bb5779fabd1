"""Which method explains a query's answers.

Tracing gives a lineage. The methods that score one are chosen in `formulas/counting/methods.py`
and `formulas/contingency/methods.py`.
"""

from dataclasses import dataclass, replace

from asp_explain.errors import OutOfTime, UnsupportedError
from asp_explain.questions.why.cells import without_nulls
from asp_explain.questions.why.explanation import Explanation
from asp_explain.questions.why.lineage_scores import score_lineage
from asp_explain.questions.why.problem import WhyProblem, pose
from asp_explain.questions.why.question import WhyQuestion
from asp_explain.relational.answers import trace_answers
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.methods import Method, distinct_names, solve


@dataclass(frozen=True)
class Attempt:
    """The first method that explains the answers settles the question."""

    explanation: Explanation | None = None

    @property
    def settled(self) -> bool:
        return self.explanation is not None


def _by_tracing(problem: WhyProblem, _: Attempt, budget: Budget) -> Attempt:
    question = problem.question
    place = question.catalog, question.exogenous
    answers = trace_answers(problem.query, question.shape, question.answer, place, budget)
    if question.cells:
        answers = without_nulls(answers)
    return Attempt(score_lineage(answers, problem.goal, budget))


METHODS = (Method("tracing", _by_tracing),)


def explain(question: WhyQuestion, budget: Budget) -> Explanation:
    problem = pose(question, budget)
    solution = solve(METHODS, problem, Attempt(), budget)
    explanation = solution.known.explanation
    if explanation is None:
        if solution.out_of_time:
            raise OutOfTime("the time ran out while running the query. Raise the time limit.")
        raise UnsupportedError(" ".join(solution.declined))
    methods = distinct_names(solution.methods, explanation.tally.methods)
    tally = replace(explanation.tally, methods=methods)
    return replace(explanation, tally=tally, hierarchical=problem.query.hierarchical)
