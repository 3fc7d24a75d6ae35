"""Tables of results, built once and rendered by the terminal, the report and the notebook."""
