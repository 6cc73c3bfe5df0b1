"""Real work: a BOINC project's server (start at service.py), and a volunteer for it. See docs/serve.md."""
