"""The group coordinator: it keeps its workers' prices, places tasks on them, and passes the rest to buddy groups."""
