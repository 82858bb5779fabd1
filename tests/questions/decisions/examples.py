"""The worked examples. `python -m tests.questions.decisions.examples` renders their programs."""

from pathlib import Path

import asp_explain as ax

PROGRAMS = Path(__file__).parents[3] / "programs" / "classifiers"
DAY = {"outlook": "sunny", "humidity": "normal", "wind": "weak"}
APPLICANT = {"age": 18, "income": 70, "area": "harlem"}


def play(knowledge=None):
    return ax.Explainer(PROGRAMS / "play.lp", knowledge=knowledge)


def loan(knowledge=None):
    return ax.Explainer(PROGRAMS / "loan.lp", knowledge=knowledge)


def rendered():
    return {
        "play_counterfactual.lp": play().counterfactuals(DAY).program.text,
        "play_contingency.lp": play().resp(DAY).program.text,
        "loan_counterfactual.lp": loan(":- changed(age).").counterfactuals(APPLICANT).program.text,
    }


if __name__ == "__main__":
    for name, text in rendered().items():
        (PROGRAMS / name).write_text(text)
