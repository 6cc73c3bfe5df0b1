"""The launcher, which starts the nodes of a live run, restarts lost ones and ends the run."""
