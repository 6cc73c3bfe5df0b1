"""What agents and runtimes agree on."""
