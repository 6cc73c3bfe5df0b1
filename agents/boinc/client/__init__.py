"""The client: `cpu_sched` runs tasks, `work_fetch` asks for them, `transfers` moves files, and a `policy` decides."""
