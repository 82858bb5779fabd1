"""Results as people see them: terminal text, plots and the HTML report."""
