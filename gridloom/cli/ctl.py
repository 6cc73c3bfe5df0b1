"""`gridloom ctl`."""

import json
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gridloom.cli.options import FAILED, PATH, json_option
from gridloom.model.errors import InputError

if TYPE_CHECKING:
    from gridloom.runs.control.client import Control

_keys_argument = click.argument("keys", metavar="KEY=VALUE...", nargs=-1)
_EVENTS = ("log", "state", "send", "receive", "lost")


@click.group()
@click.argument("run", type=PATH)
def ctl(run: Path) -> None:
    """Steer a live run, and look into it.

    RUN is its folder. Each action goes into the scenario there, which `gridloom run RUN` replays on the virtual clock.
    """


def _verb(show: Callable[[Any], None]) -> Callable[[Callable[..., Any]], click.Command]:
    """Makes a command of a function that is given the `Control`. `show` prints what it returns."""

    def decorate(function: Callable[..., Any]) -> click.Command:
        @wraps(function)
        def command(as_json: bool, **options: Any) -> None:
            from gridloom.runs.control.client import Control

            group = click.get_current_context().parent
            assert group is not None
            answer = function(Control(group.params["run"]), **options)
            for text in answer.get("warnings", ()) if isinstance(answer, dict) else ():
                print(f"warning: {text}", file=sys.stderr)
            if not as_json:
                show(answer)
            elif isinstance(answer, dict | list):
                print(json.dumps(answer, indent=2))
            else:
                for line in answer:
                    print(json.dumps(line), flush=True)
            if isinstance(answer, dict) and answer.get("error"):
                print(f"error: {answer['error']}", file=sys.stderr)
                sys.exit(FAILED)

        return ctl.command(function.__name__.replace("_", "-"))(json_option(command))

    return decorate


def _table(words: Sequence[str]) -> dict[str, Any]:
    """Keys may be dotted, and values are read as those of `--set` are."""
    from gridloom.scenario.changes import parse_setting

    table: dict[str, Any] = {}
    for word in words:
        key, _, value = word.partition("=")
        if not (key.strip() and value.strip()):
            raise InputError("this is not KEY=VALUE", "Write it like for=30s, with no space around the =.", place=word)
        *parents, last = key.strip().split(".")
        inner = table
        for parent in parents:
            inner = inner.setdefault(parent, {}) if isinstance(inner, dict) else inner
        if not isinstance(inner, dict) or last in inner:
            raise InputError(
                "the key is given twice", 'For several values, write a list like \'["a", "b"]\'.', place=key
            )
        inner[last] = parse_setting(word)[1]
    return table


def _time(seconds: float) -> str:
    from gridloom.model.units import format_time

    return f"{seconds:.10g} s" + (f" ({format_time(seconds)})" if seconds >= 120 else "")


def _show_action(answer: Mapping[str, Any]) -> None:
    print(f"At {_time(answer['time_s'])}: {answer['action'] or 'nothing to do'}")
    for text in answer.get("healed", ()):
        print(f"  ended: {text}")


def _show_status(status: Mapping[str, Any]) -> None:
    from gridloom.model.units import format_amount, format_time

    text = f"{status['state']} at {_time(round(status['time_s'], 3))}"
    if "nodes" in status:
        text += f" of {format_time(status['duration_s'])}" if status["duration_s"] else ""
        text += f", speedup {status['speedup']:g}, {status['hosts']:,} hosts"
    print(text)
    for fault in status.get("faults", ()):
        print(f"  fault {fault}")
    for node in status.get("nodes", ()):
        memory = f", {format_amount(node['memory_bytes'], 'B')}" if node["memory_bytes"] else ""
        state = "up" if node["up"] else "down"
        print(f"  node {node['node']} on {node['machine']}: {state}, {node['hosts']:,} hosts{memory}")


def _show_places(places: Sequence[Mapping[str, Any]]) -> None:
    for place in places:
        node = f"node {place['node']} on {place['machine']}{'' if place['up'] else ', which is down'}"
        print(f"{place['host']}: {node}; {', '.join(place['agents']) or 'no agents'}")


def _show_state(state: Mapping[str, Any]) -> None:
    running = "not running" if state["incarnation"] is None else f"incarnation {state['incarnation']}"
    print(f"{state['agent']} at {_time(round(state['time_s'], 3))}: {state['class']}, {running}")
    print(f"  host: {state['host_state']}")
    for prefix, part in ("", "attributes"), ("store.", "store"):
        for name, value in (state[part] or {}).items():
            text = json.dumps(value)
            print(f"  {prefix}{json.dumps(name)[1:-1]} = {text[:200]}{'...' * (len(text) > 200)}")


def _show_lines(lines: Any) -> None:
    """Agents' texts are escaped, so that they cannot command the terminal."""
    for line in lines:
        time_s, host, event, fields = line.pop("time_s"), line.pop("host"), line.pop("event"), line.pop("fields", {})
        pairs = [*line.items(), *(fields.items() if isinstance(fields, dict) else [("fields", fields)])]
        words = (f"{json.dumps(key)[1:-1]}={json.dumps(value)}" for key, value in pairs)
        print(f"{time_s:.3f}", host, event, *words, flush=True)


@_verb(_show_status)
def status(control: "Control") -> Any:
    """Show the model time, the faults that have begun, and the nodes."""
    return control.status()


@_verb(_show_action)
@_keys_argument
def fault(control: "Control", keys: Sequence[str]) -> Any:
    """Begin a fault, with the keys of a [[faults]] table: crash=workers-3 for=30s."""
    return control.fault(_table(keys))


@_verb(_show_action)
@click.argument("globs", metavar="[GLOB]...", nargs=-1)
def heal(control: "Control", globs: Sequence[str]) -> Any:
    """End the faults that have begun, or only those on some hosts."""
    return control.heal(globs)


@_verb(_show_action)
@click.argument("count", type=int)
@click.argument("keys", metavar="[KEY=VALUE]...", nargs=-1)
@click.option("--to", metavar="GROUP", help="The group whose keys and work they get; by default the largest.")
@click.option("--name", metavar="NAME", help="The name of their own group; by default added1, added2 and so on.")
def add_hosts(control: "Control", count: int, keys: Sequence[str], to: str | None, name: str | None) -> Any:
    """Let COUNT more hosts join, with any keys of a host group: 10 speed=4Gf."""
    return control.add_hosts(count, _table(keys), to=to, name=name)


@_verb(_show_action)
@click.argument("keys", metavar="[FILE] [KEY=VALUE]...", nargs=-1)
@click.option("--name", metavar="NAME", help="The name of the jobs; by default submitted1, submitted2 and so on.")
def submit(control: "Control", keys: Sequence[str], name: str | None) -> Any:
    """Submit the jobs of a file, or those of some keys of [workload]: tasks=20 task=5min."""
    file = {"file": keys[0]} if keys and ("=" not in keys[0] or Path(keys[0]).is_file()) else {}
    return control.submit(_table(keys[len(file) :]) | file, name=name)


@_verb(_show_state)
@click.argument("agent")
def state(control: "Control", agent: str) -> Any:
    """Show an agent's attributes and store. AGENT is an address, or a host with one agent."""
    return control.state(agent)


@_verb(_show_lines)
@click.argument("globs", metavar="GLOB...", nargs=-1, required=True)
@click.option("-f", "--follow", is_flag=True, help="Show events as they happen, and not those in trace.jsonl.")
@click.option("--event", "events", type=click.Choice(_EVENTS), multiple=True, help="Show only this kind. Repeatable.")
def logs(control: "Control", globs: Sequence[str], follow: bool, events: Sequence[str]) -> Any:
    """Show the log lines, messages and outages of some hosts."""
    return (line for line in control.logs(globs, follow=follow) if line["event"] in (*(events or _EVENTS), "skipped"))


@_verb(_show_places)
@click.argument("host")
def where(control: "Control", host: str) -> Any:
    """Show the machine, node and agents of a host. HOST may be a glob."""
    return control.where(host)


@_verb(_show_action)
@click.argument("factor", metavar="K")
def speedup(control: "Control", factor: str) -> Any:
    """From now on, let up to K model seconds pass per second."""
    return control.speedup(factor)


@_verb(_show_action)
def pause(control: "Control") -> Any:
    """Hold the clock. Actions then take effect together, at the time where it stands."""
    return control.pause()


@_verb(_show_action)
def resume(control: "Control") -> Any:
    """Let the clock go on."""
    return control.resume()


@_verb(_show_action)
def stop(control: "Control") -> Any:
    """End the run now, with the figures of a run of that duration."""
    return control.stop()
