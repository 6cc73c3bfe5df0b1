"""What an agent can have pending: tasks, awaitables, timers and jobs."""
