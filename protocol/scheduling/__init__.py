"""How tasks reach a scheduler: their release when they are ready, and jobs that are submitted during a run."""
