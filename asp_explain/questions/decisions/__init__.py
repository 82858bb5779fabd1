"""What counterfactuals, Resp and sufficient reasons share: a search for each entity."""
