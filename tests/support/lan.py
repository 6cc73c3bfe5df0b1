"""A LAN of network namespaces, each machine with its own sshd, and the launcher in a namespace of its own.

No route leads out of it. The machines cannot see this repository, the tests' environment or the scenarios.
"""

import os
import secrets
import shlex
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
import tomli_w
from outside import may_make_namespaces, program
from shell import COMMAND, wait_until

import gridloom

LAUNCHER = "10.77.0.100"
_HIDDEN = [Path(gridloom.__file__).parents[1], Path(__file__).parents[2]]
_HIDDEN += [Path(sys.prefix)] if sys.prefix != sys.base_prefix else []


def require_lan():
    for name in ("ip", "nft", "sshd", "ssh-keygen"):
        program(name)
    if not may_make_namespaces():
        pytest.skip("needs root, to make network namespaces")


def _run(*words, **options):
    return subprocess.run([program(words[0]), *map(str, words[1:])], check=True, text=True, **options)


class Lan:
    """Machine 1's monotonic clock is 1,000 s ahead of the others'."""

    def __init__(self, folder, size=3):
        require_lan()
        self.folder = folder
        self.work = folder / "work"
        self.cache = folder / "cache"
        self.work.mkdir(parents=True)
        self.addresses = [f"10.77.0.{k + 1}" for k in range(size)]
        tag = f"gridloom-{secrets.token_hex(3)}"
        self.hub, self.machines = f"{tag}-hub", [f"{tag}-{k}" for k in range(size)]
        self._processes = []

    def __enter__(self):
        try:
            self._wire()
            for key in ("user", "host"):
                _run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", self.folder / key)
            host_key = (self.folder / "host.pub").read_text()
            (self.folder / "known_hosts").write_text("".join(f"{address} {host_key}" for address in self.addresses))
            (self.folder / "ssh_config").touch()
            Path("/run/sshd").mkdir(exist_ok=True)
            for k in range(len(self.machines)):
                self._start_sshd(k)
            logs = [self.folder / f"sshd-{k}.log" for k in range(len(self.machines))]
            wait_until(lambda: all("Server listening" in log.read_text() for log in logs))
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *error):
        for space in (self.hub, *self.machines):
            while left := self._pids(space):
                for pid in left:
                    with suppress(ProcessLookupError):
                        os.kill(pid, signal.SIGKILL)
            subprocess.run([program("ip"), "netns", "del", space], stderr=subprocess.DEVNULL)
        for process in self._processes:
            process.stdout.close()
            process.wait()

    def home(self, k):
        return self.folder / f"home-{k}"

    def fleet(self, name="fleet.toml", machines=None, ssh=None, **top):
        """Writes a fleet file. By default it has one node on each machine."""
        keys = {"identity": "../user", "known_hosts": "../known_hosts", "config": "../ssh_config"}
        keys |= {"python": os.path.realpath(sys.executable), **(ssh or {})}
        machines = machines or {"room": {"address": self.addresses, "nodes": 1}}
        (self.work / name).write_text(tomli_w.dumps({**top, "ssh": keys, "machines": machines}))
        return name

    def prefix(self, on=None):
        return [program("ip"), "netns", "exec", self.hub if on is None else self.machines[on]]

    def over_ssh(self, k, command):
        """Its exit status."""
        options = "-F", "../ssh_config", "-i", "../user", "-o", "UserKnownHostsFile=../known_hosts"
        return self.start(program("ssh"), *options, self.addresses[k], command).wait(60)

    def start(self, *words, on=None, log=None, **environment):
        """A program in the launcher's namespace, or on a machine. Its standard error goes to the file `log`."""
        variables = os.environ | {"SSH_AUTH_SOCK": "", "XDG_CACHE_HOME": str(self.cache)}
        command = [*self.prefix(on), *map(str, words)]
        with open(self.work / (log or f"{len(self._processes)}.log"), "w") as errors:
            process = subprocess.Popen(
                command, cwd=self.work, env=variables | environment, stdout=subprocess.PIPE, stderr=errors, text=True
            )
        process.errors = Path(errors.name).read_text
        self._processes.append(process)
        return process

    def gridloom(self, *words, **options):
        return self.start(*COMMAND, *words, **options)

    def processes(self, k):
        """On a machine, apart from sshd's own."""
        found = []
        for pid in self._pids(self.machines[k]):
            with suppress(psutil.Error):
                if not (process := psutil.Process(pid)).name().startswith(("sshd", "unshare")):
                    found.append(process)
        return found

    def nodes(self, k):
        with suppress(psutil.Error):
            return [one for one in self.processes(k) if one.cmdline()[-3:-1] == ["-m", "gridloom.runs.live.node"]]
        return []

    def cut(self, a, b):
        """Two machines cannot reach each other. All else goes on."""
        ends = self.addresses[a], self.addresses[b]
        self._filter("forward", [f"ip saddr {x} ip daddr {y} drop" for x, y in (ends, ends[::-1])])

    def isolate(self, k):
        """A machine's link goes silently down, SSH included."""
        self._filter("prerouting", [f"ip saddr {self.addresses[k]} drop", f"ip daddr {self.addresses[k]} drop"])
        self._filter("output", [f"ip daddr {self.addresses[k]} drop"])

    def heal(self):
        _run("ip", "netns", "exec", self.hub, program("nft"), "flush ruleset")

    def _filter(self, hook, rules):
        table = f"table bridge cut {{\n chain {hook} {{\n type filter hook {hook} priority 0\n" + "\n".join(rules)
        _run("ip", "netns", "exec", self.hub, program("nft"), "-f", "-", input=table + "\n}\n}\n")

    def _pids(self, space):
        listed = subprocess.run([program("ip"), "netns", "pids", space], capture_output=True, text=True)
        return [int(pid) for pid in listed.stdout.split()]

    def _wire(self):
        for space in (self.hub, *self.machines):
            _run("ip", "netns", "add", space)
        steps = ["link add br0 type bridge", f"addr add {LAUNCHER}/24 dev br0", "link set br0 up", "link set lo up"]
        steps.append("link set br0 address 02:00:00:00:00:01")
        for k, space in enumerate(self.machines):
            steps += [f"link add v{k} type veth peer name eth0 netns {space}", f"link set v{k} master br0 up"]
        _run("ip", "-n", self.hub, "-batch", "-", input="\n".join(steps) + "\n")
        for space, address in zip(self.machines, self.addresses, strict=True):
            steps = f"addr add {address}/24 dev eth0\nlink set eth0 up\nlink set lo up\n"
            _run("ip", "-n", space, "-batch", "-", input=steps)

    def _start_sshd(self, k):
        self.home(k).mkdir()
        settings = {
            "ListenAddress": self.addresses[k],
            "HostKey": self.folder / "host",
            "AuthorizedKeysFile": self.folder / "user.pub",
            "SetEnv": f"HOME={self.home(k)}",
            **dict.fromkeys(("StrictModes", "PasswordAuthentication", "KbdInteractiveAuthentication", "UsePAM"), "no"),
            "PidFile": "none",
        }
        config = self.folder / f"sshd-{k}.conf"
        config.write_text("".join(f"{key} {value}\n" for key, value in settings.items()))
        hidden = [path for path in (*_HIDDEN, self.work) if not Path(sys.base_prefix).is_relative_to(path)]
        hide = "".join(f"[ ! -d {p} ] || mount -t tmpfs none {p}; " for p in (shlex.quote(str(p)) for p in hidden))
        ahead = [program("unshare"), "-T", "--monotonic", "1000", "--fork"] if k == 1 else []
        script = f"set -e; cd /; {hide}exec {shlex.join([*ahead, program('sshd'), '-D', '-e', '-f', str(config)])}"
        self.start("sh", "-c", script, on=k, log=f"../sshd-{k}.log")
