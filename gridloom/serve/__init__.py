"""Real work: a BOINC project on the wall clock, and volunteers for it. docs/serve.md is the manual."""
