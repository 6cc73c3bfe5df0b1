"""Many runs of one scenario: sweeps, and the projects' game."""
