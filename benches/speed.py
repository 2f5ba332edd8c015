"""Prints a table of loopscope's speed, with its peers' beside it: speed.py BINARY [MEASURE...]"""

from __future__ import annotations

import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Union

import postgres_server
import spans
import workloads
from terminal import Terminal

REPEATS = 15
KEYS = 200
THREADS = 10_000
IDLE_SECONDS = 10
SIDEWAYS = "hhhhhlllll"
# The key that shows each, and those that are then timed.
SCREENS = {
    "Rounds": ("1", SIDEWAYS),
    "Rounds, side by side": ("c", SIDEWAYS),
    "Report": ("2", SIDEWAYS),
    "Diff": ("3", SIDEWAYS),
    "Tune": ("5", SIDEWAYS),
    "Doctor": ("6", "jjjjjkkkkk"),
}
BINARY = str(Path(sys.argv[1]).resolve())
PEER = [sys.executable, str(Path(__file__).resolve().with_name("peer.py"))]
CALLS = [sys.executable, str(Path(__file__).resolve().with_name("calls.py"))]
RECORD = [BINARY, "record", "--headless"]

Rows = Iterator[tuple[str, str, str]]
Command = Sequence[Union[str, Path]]


def once(command: Command) -> tuple[float, float]:
    began = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - began
    # `diff` and `doctor` exit with 1 when they find something.
    if os.waitstatus_to_exitcode(status) not in ((0, 1) if command[0] == BINARY else (0,)):
        sys.exit(f"failed: {command}")
    return seconds, usage.ru_maxrss * 1024 / 1e6


def timed(*commands: Command) -> Iterator[tuple[float, float]]:
    """The median seconds and peak megabytes of each, after a turn to warm the caches.

    They take turns, so that a slow spell of the machine does not fall on one alone.
    """
    turns = [[once(command) for command in commands] for _ in range(REPEATS + 1)]
    for samples in zip(*turns[1:]):
        seconds, megabytes = zip(*samples)
        yield statistics.median(seconds), statistics.median(megabytes)


def ms(seconds: float) -> str:
    return f"{seconds * 1000:,.0f} ms" if seconds >= 0.01 else f"{seconds * 1000:.1f} ms"


def show(folder: Path) -> Rows:
    for rounds in (6, 200):
        database = folder / f"{rounds}.sqlite"
        subprocess.run([*PEER, "write", database, str(rounds)], check=True)
        ours, theirs = timed([BINARY, "show", database], [*PEER, "history", database])
        size = database.stat().st_size / 1e6
        yield (
            f"`show` on a LangGraph database of {rounds} rounds ({size:.0f} MB)",
            f"{ms(ours[0])}, {ours[1]:.0f} MB; {theirs[0] / ours[0]:.1f}× as fast",
            f"`get_state_history`: {ms(theirs[0])}, {theirs[1]:.0f} MB",
        )


def postgres(_: Path) -> Rows:
    with postgres_server.running() as server:
        address = server.address
        subprocess.run([*PEER, "write-small", address], check=True)
        server.multiply("small", THREADS)
        yield f"first frame, a page of {THREADS:,} threads", first_frame(address, "finished"), ""
        for rounds in (6, 200):
            server.delete("speed")
            subprocess.run([*PEER, "write", address, str(rounds)], check=True)
            ours, theirs = timed([BINARY, "show", f"{address}#speed"], [*PEER, "history", address])
            yield (
                f"`show` on one of those threads, of {rounds} rounds",
                f"{ms(ours[0])}, {ours[1]:.0f} MB; {theirs[0] / ours[0]:.1f}× as fast",
                f"`get_state_history`: {ms(theirs[0])}, {theirs[1]:.0f} MB",
            )


def listen(_: Path) -> Rows:
    command = [BINARY, "listen", "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as listener:
        try:
            notes = iter(listener.stderr or ())
            endpoint = next(notes).partition("=")[2].strip()
            for count in (20_000, 200_000):
                rate = spans.send(endpoint, count)
                status = Path(f"/proc/{listener.pid}/status").read_text()
                peak = int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
                figures = f"{rate:,.0f} a second, {peak:.0f} MB"
                yield f"`listen`, {count:,} spans of 2 KB", figures, ""
        finally:
            listener.terminate()


def step(_: Path) -> Rows:
    snapshot = workloads.DEMO / "report_round3_score82.json"
    ours, theirs = timed([BINARY, "replay", snapshot, "--from", "judge"], [*PEER, "start"])
    yield (
        "one recorded step from a snapshot",
        f"{ms(ours[0])}; {theirs[0] / ours[0]:.0f}× as fast",
        f"starting up: {ms(theirs[0])}",
    )


def first_frame(path: Path | str, word: str) -> str:
    def sample() -> float:
        with Terminal([BINARY, str(path)]) as terminal:
            return terminal.see(word)

    return ms(statistics.median(sample() for _ in range(REPEATS)))


def response(terminal: Terminal, keys: str = SIDEWAYS) -> str:
    terminal.settle(1)
    latencies = [terminal.latency(keys[at % len(keys)]) for at in range(KEYS)]
    return f"{ms(statistics.quantiles(latencies, n=100)[-1])}; at worst {ms(max(latencies))}"


def idle(terminal: Terminal) -> str:
    terminal.settle(1)
    before = terminal.cpu_seconds()
    time.sleep(IDLE_SECONDS)
    return f"{(terminal.cpu_seconds() - before) / IDLE_SECONDS:.1%} of a core"


def long_run(folder: Path) -> Rows:
    yield "first frame, a run of 6 rounds", first_frame(workloads.DEMO / "../stalled", "Gaps"), ""
    with Terminal([BINARY, str(workloads.long_run(folder / "long", 1000))]) as terminal:
        terminal.see("Gaps")
        terminal.settle(3)
        for name, (key, keys) in SCREENS.items():
            terminal.press(key)
            yield f"key to frame, 1,000 rounds: {name}", response(terminal, keys), ""
        yield "idle, 1,000 rounds", idle(terminal), ""


def many_runs(folder: Path) -> Rows:
    many = workloads.many_runs(folder / "many", 1000)
    yield "first frame, a folder of 1,000 runs", first_frame(many, "accepted"), ""
    with Terminal([BINARY, str(many)]) as terminal:
        terminal.see("accepted")
        yield "idle, the list of 1,000 runs", idle(terminal), ""
        terminal.press("\r")
        opened = terminal.see("Gaps")
        terminal.press("5")
        yield "Tune has read 1,000 runs", ms(terminal.see("Show") - opened), ""
        terminal.press("/Show all\r\rg")
        terminal.see("undecided")
        yield "key to frame, Tune over 1,000 runs", response(terminal), ""
        terminal.settle(1)
        catching_up = statistics.median(terminal.aftermath(key) for key in SIDEWAYS)
        yield "key to the new figures for all of them", ms(catching_up), ""
        yield "idle, Tune over 1,000 runs", idle(terminal), ""
    others = folder / "others"
    others.mkdir()
    for run in sorted(many.iterdir())[:500]:
        run.rename(others / run.name)
    yield "`compare`, 500 runs with 500", ms(once([BINARY, "compare", many, others])[0]), ""


def follow(folder: Path) -> Rows:
    def delay(path: Path, add_round: Callable[[str], object]) -> str:
        delays = []
        with Terminal([BINARY, str(path)]) as terminal:
            terminal.see("Gaps")
            # Only changed cells are drawn, so each query differs from the last in every letter.
            for letter in "QZXJKVWYH":
                terminal.settle(2)
                began = time.perf_counter() - terminal.began
                add_round(letter * 8)
                delays.append(terminal.see(letter * 8) - began)
        return ms(statistics.median(delays))

    log, numbers = workloads.log(folder / "log.jsonl", 200, 500_000), itertools.count(201)
    last = json.loads(log.read_bytes().splitlines()[-1])

    def append(query: str) -> None:
        state = {**last, "round": next(numbers), "queries": [query]}
        with log.open("a", encoding="utf-8") as file:
            print(json.dumps(state, ensure_ascii=False), file=file)

    yield "a new round on screen, following a log of 100 MB", delay(log, append), ""
    database = folder / "growing.sqlite"
    command: Command = [*PEER, "write-on", database, "260"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as peer:
        try:
            next(iter(peer.stdout or ()))
            figure = delay(database, lambda query: print(query, file=peer.stdin, flush=True))
            yield "a new round on screen, following a database of 200 MB", figure, ""
        finally:
            peer.terminate()


def growth(folder: Path) -> Rows:
    sizes = {"rounds": ((20, 12_000), (200, 12_000)), "text": ((6, 50_000), (6, 500_000))}
    for what, pair in sizes.items():
        logs = [workloads.log(folder / f"{what}{at}.jsonl", *size) for at, size in enumerate(pair)]
        for name, commands in (
            ("diff", [("diff", f"{log}@1", f"{log}@6") for log in logs]),
            ("doctor", [("doctor", str(log)) for log in logs]),
        ):
            (small, _), (large, _) = timed(*([BINARY, *command] for command in commands))
            yield (
                f"`{name}`, ten times the {what}",
                f"{ms(small)} → {ms(large)}; {large / small:.1f}×",
                "",
            )


def calls(folder: Path) -> Rows:
    with subprocess.Popen([*CALLS, "serve"], stdout=subprocess.PIPE, text=True) as server:
        try:
            url = next(iter(server.stdout or ())).strip()
            yield from added_to_a_call(folder, url)
            yield from replays(folder, url)
        finally:
            server.terminate()


def added_to_a_call(folder: Path, url: str) -> Rows:
    def median_call(before: Command = (), after: Command = ()) -> float:
        command = [*before, *CALLS, "call", url, "1000", "0", *after]
        printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        return float(printed.splitlines()[0])

    for crowded in (False, True):
        if crowded:
            workloads.log(folder / "earlier.jsonl", 200, 500_000)
            for number in range(20_000):
                (folder / f"{number}.json").write_text("{}")
        turns = [
            (median_call(), median_call(RECORD + ["--"]), median_call(after=[f"{crowded}{turn}.yaml"]))
            for turn in range(3)
        ]
        alone, ours, theirs = map(statistics.median, zip(*turns))
        where = "beside a log of 100 MB and 20,000 files" if crowded else "in an empty folder"
        yield f"added to a recorded call, {where}", ms(ours - alone), f"vcrpy: {ms(theirs - alone)}"


def replays(folder: Path, url: str) -> Rows:
    for count, growth, name in ((200, 0, "separate"), (10, 1000, "growing"), (100, 1000, "growing")):
        place = folder / f"{name}{count}"
        place.mkdir()
        os.chdir(place)
        program = [*CALLS, "call", url, str(count), str(growth)]
        once([*RECORD, "--", *program])
        once([*program, "peer.yaml"])
        recording = next((place / "snapshots").glob("*/"))
        replay: Command = [*RECORD, "--replay", recording, "--", *program]
        ours, theirs = once(replay), once([*program, "peer.yaml"])
        yield (
            f"replay of {count:,} calls, {'one conversation' if growth else 'separate prompts'}",
            ms(ours[0]),
            f"vcrpy: {ms(theirs[0])}",
        )


MEASURES: list[Callable[[Path], Rows]] = [
    show,
    postgres,
    listen,
    step,
    long_run,
    many_runs,
    follow,
    growth,
    calls,
]

if __name__ == "__main__":
    print("| work | loopscope | peer |\n| --- | --- | --- |")
    for measure in MEASURES:
        if measure.__name__ in sys.argv[2:] or not sys.argv[2:]:
            with tempfile.TemporaryDirectory() as scratch:
                os.chdir(scratch)
                os.environ.update(HOME=scratch, TERM="xterm-256color")
                for row in measure(Path(scratch)):
                    print(f"| {' | '.join(row)} |", flush=True)
