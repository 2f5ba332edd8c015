"""Seeded inputs of any size."""

import json
import random
from pathlib import Path

DEMO = Path(__file__).resolve().parent.parent / "snapshots/examples/demo"
WORDS = [
    "潮汐",
    "电站",
    "装机容量",
    "造价",
    "淤积",
    "库区",
    "tidal",
    "barrage",
    "turbine",
    "output",
    "basin",
    "cost",
    "silt",
]


def prose(seed: int, size: int) -> str:
    """About `size` bytes of Chinese and English, in sentences with figures."""
    dice = random.Random(f"prose {seed}")
    lines: list[str] = []
    while size > 0:
        lines.append(f"{' '.join(dice.choices(WORDS, k=9))} {dice.randrange(999)} MW。")
        size -= len(lines[-1].encode()) + 1
    return "\n".join(lines)


def log(path: Path, rounds: int, report_bytes: int) -> Path:
    """Another program's states, in which each round rewrites every tenth line of its report."""
    report = prose(0, report_bytes).splitlines()
    with path.open("w", encoding="utf-8") as file:
        for number in range(1, rounds + 1):
            fresh = prose(number, report_bytes).splitlines()
            for at in range(number % 10, min(len(report), len(fresh)), 10):
                report[at] = fresh[at]
            state = {
                "topic": "tidal barrage",
                "round": number,
                "queries": [f"turbine {number} output"],
                "docs": [{"url": f"https://example.invalid/{number}", "text": prose(number, 2048)}],
                "report": "\n".join(report),
                "score": 50 + number % 7,
                "gaps": [f"no cost for basin {number + later}" for later in range(3)],
            }
            print(json.dumps(state, ensure_ascii=False), file=file)
    return path


def long_run(folder: Path, rounds: int) -> Path:
    """The demo, with its last round repeated at ten calls and one rewritten sentence a time."""
    lines = (DEMO / "journal.jsonl").read_text(encoding="utf-8").splitlines()
    events = [json.loads(line) for line in lines]
    last = events[-1]["round"]
    events[-1]["decision"].update(stop=None, accepted=False)
    calls = [own for own in events if own["event"] == "call"][-10:]
    steps = [own for own in events if own["event"] == "step" and own["round"] == last]
    repeated = calls + [{**own, "changes": []} for own in steps]
    write = next(own for own in repeated if own["event"] == "step" and own["step"] == "write")
    snapshot = next(DEMO.glob(f"report_round{last}_*.json")).read_text(encoding="utf-8")
    report = json.loads(snapshot)["state"]["report"]
    folder.mkdir()
    with (folder / "journal.jsonl").open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(own) + "\n" for own in events)
        for number in range(last + 1, rounds + 1):
            text = report.replace("\n\n## Players", f"\n- Plant {number} opened. [1]\n\n## Players")
            write["changes"] = [{"op": "replace", "path": "/report", "value": text}]
            file.writelines(json.dumps({**own, "round": number}) + "\n" for own in repeated)
    return folder


def many_runs(folder: Path, count: int) -> Path:
    """Copies of the demo, each with an id of its own."""
    files = {name: (DEMO / name).read_bytes() for name in ("run.json", "journal.jsonl")}
    old = json.loads(files["run.json"])["id"].encode()
    for number in range(count):
        (folder / str(number)).mkdir(parents=True)
        for name, contents in files.items():
            (folder / str(number) / name).write_bytes(contents.replace(old, b"%016x" % number))
    return folder
