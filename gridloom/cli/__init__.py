"""The command line, which starts at `app.main`. Commands import what they need late, so that `--help` is quick."""
