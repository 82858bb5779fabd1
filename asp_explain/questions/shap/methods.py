"""Which method computes SHAP. Each entity gets the first in `METHODS` that takes it."""

from asp_explain.models.grid import Grid
from asp_explain.questions.shap.additive import AdditiveTerms
from asp_explain.questions.shap.admissibility import Admissibility
from asp_explain.questions.shap.attribution import Attribution, Attributor
from asp_explain.questions.shap.boolean import BooleanCircuit
from asp_explain.questions.shap.enumeration import (
    BackgroundEnumeration,
    EmpiricalEnumeration,
    GridOutputs,
    ProductEnumeration,
)
from asp_explain.questions.shap.estimates import RandomOrders
from asp_explain.questions.shap.factored import FactoredLeaves
from asp_explain.questions.shap.game import ShapGame
from asp_explain.questions.shap.problem import ExplainOne, OneByOne, ShapProblem
from asp_explain.questions.shap.trees.background import BackgroundTrees
from asp_explain.questions.shap.trees.levels import TreeLevels
from asp_explain.questions.shap.trees.tables import PathTables
from asp_explain.questions.shap.trees.walk import TreeWalk
from asp_explain.questions.shap.value_circuit import ValueCircuit
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.methods import Declined, Method

EXACT_SHARE = 0.7  # Of the time left, for a method that may be slow. The rest is for sampling.

# Trees. A step is the work for one edge of one leaf's path, for one entity or pattern.
TABLE_DEPTH = 8  # The decisions on a path then fit in a byte.
TABLE_STEPS = 2**22  # Larger tables are built only for as many entities as repay them.
TABLE_REUSE = 8  # Entities for each pattern that do.
LEVEL_EDGES = 2**18  # Times entities. Beyond, the compiled walk is worth starting.
PATH_FEATURES = 62  # The features on a path then fit in an integer.

# Enumeration.
FEW_ENTITIES = 2**10  # Beyond, compiling a classifier's rules is quicker than running them.
GRID_ENTITIES = 2**20  # That the model is asked about.
RULED_ENTITIES = 2**17  # That one group of linked rules is asked about.
BACKGROUND_LOOKUPS = 2**26  # Rows times coalitions.
EMPIRICAL_PLAYERS = 22

# Features that rules or derived columns link.
LINKED_CELLS = 2**24  # A group's coalitions times the combinations of its values.
FACTORED_LEAVES = 2**20
FACTORED_STEPS, EXACT_FACTORED_STEPS = 2**30, 2**18  # A larger group's combinations times leaves.


def _path_tables(problem: ShapProblem, known: Attribution, budget: Budget) -> Attribution:
    game = problem.game
    _require_float_trees(game)
    layout = game.layout
    _require(layout.depth <= TABLE_DEPTH, "the trees are too deep")
    patterns = 2**layout.depth
    small = layout.path_edges * patterns <= TABLE_STEPS
    _require(small or len(problem.entities) >= TABLE_REUSE * patterns, "the tables are too large")
    return problem.answer(known, PathTables, budget)


def _tree_levels(problem: ShapProblem, known: Attribution, budget: Budget) -> Attribution:
    game = problem.game
    _require_float_trees(game)
    _require(len(game.layout.edges) * len(problem.entities) <= LEVEL_EDGES, "the work is too large")
    return problem.answer(known, TreeLevels, budget)


def _tree_walk(problem: ShapProblem, known: Attribution, budget: Budget) -> Attribution:
    _require_product_trees(problem.game)
    return problem.answer(known, TreeWalk, budget)


def _leaf_patterns(problem: ShapProblem, known: Attribution, budget: Budget) -> Attribution:
    game = problem.game
    _require(game.distribution.name == "background", "it needs a background")
    _require(not (game.knowledge or game.interactions), "it takes no rules or interactions")
    _require(game.layout.most_features <= PATH_FEATURES, "a path tests too many features")
    return problem.answer(known, BackgroundTrees, budget)


def _additive_terms(problem: ShapProblem, known: Attribution, budget: Budget) -> Attribution:
    game = problem.game
    _require(game.output == "raw" and not game.knowledge, "it takes the raw output and no rules")
    _require(game.distribution.name != "empirical", "the features depend on each other")
    return problem.answer(known, AdditiveTerms, budget)


def _circuit(problem: ShapProblem, known: Attribution, budget: Budget) -> Attribution:
    game = problem.game
    if game.knowledge:
        _require_independent_scores(game)
        return problem.answer_on_grid(known, _conditioned_circuit, _exact_share(game, budget))
    _require(game.distribution.name != "empirical", "the features depend on each other")
    return problem.answer(known, _boolean_circuit, budget)


def _enumeration(problem: ShapProblem, known: Attribution, budget: Budget) -> Attribution:
    game, share = problem.game, _exact_share(problem.game, budget)
    if game.distribution.independent:
        return problem.answer_on_grid(known, _product_enumeration, share)
    if game.distribution.name == "background":
        return problem.answer_on_grid(known, _background_enumeration, share)
    _require(game.distribution.name == "empirical", "only trees have paths")
    return problem.answer(known, _empirical_enumeration, share)


def _decision_diagram(problem: ShapProblem, known: Attribution, budget: Budget) -> Attribution:
    game = problem.game
    _require(game.output == "label", "it takes only the label")
    _require_independent_scores(game)
    return problem.answer_on_grid(known, _compiled_label, _exact_share(game, budget))


def _early_diagram(problem: ShapProblem, known: Attribution, budget: Budget) -> Attribution:
    """Enumerating asks clingo about each entity if the classifier is written as rules."""
    game = problem.game
    _require(not game.model.opened, "the model is quick to ask")
    _require(game.grid.count > FEW_ENTITIES, "there are few combinations of values")
    return _decision_diagram(problem, known, budget)


def _factoring(problem: ShapProblem, known: Attribution, budget: Budget) -> Attribution:
    game = problem.game
    _require(game.model.is_raw(game.output), "it takes only the raw output")
    _require_independent_scores(game)
    return problem.answer_on_grid(known, _factored_leaves, _exact_share(game, budget))


def _sampling(problem: ShapProblem, known: Attribution, budget: Budget) -> Attribution:
    game = problem.game
    _require(not game.interactions, "it gives no interactions")
    _require(game.distribution.name != "path", "only trees have paths")
    return problem.answer(known, _random_orders, budget)


METHODS: tuple[Method[ShapProblem, Attribution], ...] = (
    Method("path tables", _path_tables),
    Method("tree levels", _tree_levels),
    Method("tree walk", _tree_walk),
    Method("leaf patterns", _leaf_patterns),
    Method("additive terms", _additive_terms),
    Method("circuit", _circuit),
    Method("decision diagram", _early_diagram),
    Method("enumeration", _enumeration),
    Method("decision diagram", _decision_diagram),
    Method("factoring", _factoring),
    Method("sampling", _sampling),
)


def _boolean_circuit(game: ShapGame, budget: Budget) -> Attributor:
    return BooleanCircuit(game, game.model.boolean_circuit(_exact_share(game, budget)))


def _conditioned_circuit(game: ShapGame, grid: Grid, budget: Budget) -> ExplainOne:
    gates = game.model.boolean_circuit(budget)
    return ValueCircuit.of_boolean(game, grid, gates, _admissibility(game, grid), LINKED_CELLS)


def _product_enumeration(game: ShapGame, grid: Grid, budget: Budget) -> ExplainOne:
    _require(grid.count <= GRID_ENTITIES, "there are too many combinations of values")
    return ProductEnumeration(game, grid, GridOutputs(game, grid, _admissibility(game, grid)))


def _background_enumeration(game: ShapGame, grid: Grid, budget: Budget) -> ExplainOne:
    """The model is asked about the grid or about the mixtures, whichever has fewer entities."""
    rows, counts = BackgroundEnumeration.distinct_rows(game, grid)
    mixtures = len(rows) << len(grid.varying)
    if grid.count <= min(mixtures, GRID_ENTITIES) and mixtures <= BACKGROUND_LOOKUPS:
        outputs = GridOutputs(game, grid, _admissibility(game, grid))
        return BackgroundEnumeration(game, grid, rows, counts, outputs)
    limit = RULED_ENTITIES if game.knowledge else GRID_ENTITIES
    _require(mixtures <= limit, "there are too many mixtures with the data's rows")
    return BackgroundEnumeration(game, grid, rows, counts, None)


def _empirical_enumeration(game: ShapGame, budget: Budget) -> Attributor:
    return OneByOne(game, EmpiricalEnumeration(game, EMPIRICAL_PLAYERS, budget))


def _compiled_label(game: ShapGame, grid: Grid, budget: Budget) -> ExplainOne:
    gates = game.model.circuit(game.target, grid.codes, budget)
    return ValueCircuit(game, grid, gates, _admissibility(game, grid), LINKED_CELLS)


def _factored_leaves(game: ShapGame, grid: Grid, budget: Budget) -> ExplainOne:
    leaves = game.model.leaves(grid.codes, FACTORED_LEAVES)
    steps = EXACT_FACTORED_STEPS if game.fractions else FACTORED_STEPS
    return FactoredLeaves(game, grid, leaves, _admissibility(game, grid), LINKED_CELLS, steps)


def _random_orders(game: ShapGame, budget: Budget) -> Attributor:
    return OneByOne(game, RandomOrders(game, budget))


def _admissibility(game: ShapGame, grid: Grid) -> Admissibility:
    return Admissibility(game, grid, RULED_ENTITIES)


def _exact_share(game: ShapGame, budget: Budget) -> Budget:
    return budget if game.interactions else budget.share(EXACT_SHARE)


def _require_product_trees(game: ShapGame) -> None:
    product = game.distribution.independent or game.distribution.name == "path"
    _require(product and not game.knowledge, "the features depend on each other")


def _require_float_trees(game: ShapGame) -> None:
    _require_product_trees(game)
    rule = game.weights.rule(game.layout.most_features, game.fractions)
    _require(rule.true.dtype != object, "it computes in floats")


def _require_independent_scores(game: ShapGame) -> None:
    _require(game.distribution.independent, "the features depend on each other")
    _require(not game.interactions, "it gives no interactions")


def _require(condition: bool, reason: str) -> None:
    if not condition:
        raise Declined(reason)
