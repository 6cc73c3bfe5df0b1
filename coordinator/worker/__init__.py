"""The worker: it joins a group, runs tasks and reports to its coordinator."""
