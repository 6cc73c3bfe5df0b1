"""What `srun` runs on each compute node. It reads from its standard input where to join, and with what secret."""

from __future__ import annotations

import asyncio
import json
import os
import signal
import sys
import tempfile
from pathlib import Path

from gridloom.deploy.machines.join import JoinFailed, join
from gridloom.deploy.machines.spec import ANY_ADDRESS, JoinSpec
from gridloom.deploy.machines.supervisor import SupervisorConfig


def _main() -> None:
    order, name = json.loads(sys.stdin.readline()), os.environ["SLURMD_NODENAME"]
    print(f"gridloom: one of {os.environ['SLURM_STEP_NUM_TASKS']} tasks", flush=True)
    if order["launcher"]["address"] == ANY_ADDRESS:
        order["launcher"]["address"] = os.environ["SLURM_LAUNCH_NODE_IPADDR"]

    def log(text: str) -> None:
        if text.startswith("waiting"):
            print(f"[{name}] {text}", file=sys.stderr, flush=True)

    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))  # So that it removes its folder.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="gridloom-") as scratch:
        folder = Path(order["folder"] or scratch).expanduser().absolute()
        config = SupervisorConfig(order["program"], folder, joined=True, cores=int(os.environ["SLURM_CPUS_ON_NODE"]))
        try:
            asyncio.run(join(JoinSpec(**order["launcher"]), name, config, False, log))
        except JoinFailed as error:
            sys.exit(f"[{name}] {error}")
        except KeyboardInterrupt:
            sys.exit(1)


if __name__ == "__main__":
    _main()
