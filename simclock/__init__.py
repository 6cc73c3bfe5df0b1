"""The virtual runtime, and the models of CPU sharing and link sharing."""
