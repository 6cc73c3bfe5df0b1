"""The command line, which starts at `app.main`. Commands import what they need late, so that `--help` is quick."""

import gc

gc.set_threshold(50_000)  # Before click is imported: imports make little garbage, and collecting would slow them.
