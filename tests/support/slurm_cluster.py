"""A real Slurm cluster on a `Lan`: munge and the controller beside the launcher, and slurmd on each machine."""

import os
import secrets
import socket
import subprocess

from lan import LAUNCHER
from outside import program
from shell import wait_until

CONFIG = """
ClusterName=test
SlurmctldHost={host}({launcher})
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool-%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd-%n.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=1,batch_sched_delay=0
KillOnBadExit=1
{nodes}
PartitionName=short Nodes=ALL Default=YES
PartitionName=closed Nodes=ALL State=DOWN
"""


def require_slurm():
    for name in ("munged", "slurmctld", "slurmd", "srun", "nsenter"):
        program(name)


class SlurmCluster:
    """Its machines are c0, c1 and so on, each with 8 CPUs. The partition `closed` queues jobs, and starts none.

    What `close` leaves of it ends with the `Lan`.
    """

    def __init__(self, lan):
        self._lan, folder = lan, lan.folder / "slurm"
        self._daemons = []
        (folder / "state").mkdir(parents=True)
        nodes = "\n".join(f"NodeName=c{k} NodeAddr={address} CPUs=8" for k, address in enumerate(lan.addresses))
        host = socket.gethostname().partition(".")[0]
        (folder / "slurm.conf").write_text(CONFIG.format(host=host, launcher=LAUNCHER, folder=folder, nodes=nodes))
        (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
        (folder / "munge.key").write_bytes(secrets.token_bytes(128))
        (folder / "munge.key").chmod(0o600)
        self.environment = {"SLURM_CONF": str(folder / "slurm.conf")}
        files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed", "log")]
        lan.start(program("munged"), "--foreground", "--force", f"--socket={folder}/munge.socket", *files)
        wait_until((folder / "munge.socket").exists)
        lan.start(program("slurmctld"), "-D", log="../slurmctld.log", **self.environment)
        for k, space in enumerate(lan.machines):
            # `ip netns exec` mounts /sys anew, and slurmd then finds no cgroups.
            slurmd = program("nsenter"), f"--net=/run/netns/{space}", program("slurmd"), "-D", "-N", f"c{k}"
            with (folder / f"slurmd-{k}.log").open("w") as log:
                self._daemons.append(subprocess.Popen(slurmd, env=os.environ | self.environment, stderr=log))
        wait_until(lambda: self.ask("sinfo", "-h", "-p", "short", "-o", "%D %t") == f"{len(lan.machines)} idle")

    def close(self):
        for daemon in self._daemons:
            daemon.kill()
            daemon.wait()

    def ask(self, *words):
        command = [*self._lan.prefix(), *words]
        return subprocess.run(command, env=os.environ | self.environment, capture_output=True, text=True).stdout.strip()

    def jobs(self, name, columns="%T"):
        """Of every job with this name, those that have ended included."""
        return self.ask("squeue", "-h", "--states=all", f"--name={name}", "-o", columns)
