"""The deputy: the scheduler of one team. It is a role inside the agent of a volunteer, or of the server."""
