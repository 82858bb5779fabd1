"""SHAP of outputs that are sums over trees."""
