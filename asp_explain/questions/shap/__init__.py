"""SHAP scores: semivalues of G(S), the expected output given the entity's values on S."""
