"""`gridloom volunteer`: the client agent of the simulations, running a project's real application."""
