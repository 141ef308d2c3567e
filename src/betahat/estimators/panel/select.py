"""Terms are searched for by refits, unless the model has instruments."""

from betahat.analyses.select.plan import Plan
from betahat.analyses.select.search import Search, start_search
from betahat.analyses.validate.scheme import Scheme
from betahat.estimators.panel import PanelLeastSquares
from betahat.messages import Text
from betahat.model.estimator import unavailable
from betahat.passes.rows import Rows


@start_search.override(PanelLeastSquares)
def _start(rows: Rows, plan: Plan, folding: Scheme) -> Search:
    if rows.recipe.formula.instruments:
        raise unavailable(rows.recipe, Text("panel.searching"), Text("panel.choose_by_design"))
    return start_search.default(rows, plan, folding)
