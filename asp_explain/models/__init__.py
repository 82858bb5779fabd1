"""From fitted models and domain knowledge to scores and counterfactuals."""
