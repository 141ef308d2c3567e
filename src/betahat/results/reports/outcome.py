"""What reports call the fitted value and the ratios of a model that has a link."""

from betahat.messages import Text
from betahat.model.model import Model
from betahat.results.reports.labels import Labels


def outcome(model: Model, labels: Labels) -> Text:
    """Such as "the probability of left = yes"."""
    is_probability = model.estimate.mean_is(model.design) == "probability"
    key = "marginal.of_probability" if is_probability else "marginal.of_mean"
    return Text(key, name=labels.event(model))


def ratio_of(model: Model) -> str:
    """What the exponential of a coefficient multiplies: `odds`, or what the fitted value is."""
    return "odds" if model.estimate.link.name == "logit" else model.estimate.mean_is(model.design)


def ratio_name(model: Model) -> Text:
    return Text(f"marginal.{ratio_of(model)}_ratio")
