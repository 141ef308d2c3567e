"""Candidates are screened on a sample of rows, in which neither bar of a formula holds."""

from betahat.analyses.suggest.suggestion import SuggestedChanges, suggest_changes
from betahat.analyses.validate.scheme import Scheme
from betahat.estimators.panel import PanelLeastSquares, PanelPoisson
from betahat.messages import Text
from betahat.model.estimator import unavailable
from betahat.passes.rows import Rows


@suggest_changes.override(PanelLeastSquares)
@suggest_changes.override(PanelPoisson)
def _refuse(rows: Rows, scheme: Scheme) -> SuggestedChanges:
    raise unavailable(rows.recipe, Text("panel.suggestions"), Text("panel.try_by_hand"))
