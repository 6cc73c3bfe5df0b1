"""The client agent as a volunteer that really runs a project's application."""
