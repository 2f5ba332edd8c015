"""Prints what the report loop's cost controls and feedback are worth: savings.py BINARY [FLAG...]

Each FLAG goes to `loopscope run`, as in `--model gpt-4o`. With none, no model is asked.
"""

from __future__ import annotations

import json
import math
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

GOALS = json.loads(Path(__file__).with_name("goals.json").read_text(encoding="utf-8"))
THRESHOLD = 85
MOST_ROUNDS = 10
DESCRIPTIVE = "report.feedback=descriptive"
OFF = {
    "no de-duplication": "report.deduplicate=false",
    "no incremental writing": "report.incremental=false",
    "descriptive feedback": DESCRIPTIVE,
    "no cap on a round's reading": "budget.research_tokens_per_round=10000000",
}
CONTROLS = {"all on": [], **{name: [own] for name, own in OFF.items()}, "all off": [*OFF.values()]}


class Result(NamedTuple):
    tokens: int
    scores: list[float | None]
    best: float
    is_accepted: bool

    def rounds_to(self, goal: float) -> int:
        return next(at for at, own in enumerate(self.scores, 1) if own is not None and own >= goal)


def run(goal: dict[str, Any], settings: list[str]) -> Result:
    sections = json.dumps(goal["sections"], ensure_ascii=False)
    settings = [f"report.sections={sections}", "budget.tokens=10000000", *settings]
    command = [str(Path(sys.argv[1]).resolve()), "run", goal["goal"], "--sources", goal["sources"]]
    command += ["--json", *(f"--set={own}" for own in settings), *sys.argv[2:]]
    with tempfile.TemporaryDirectory() as scratch:
        ended = subprocess.run(command, cwd=scratch, capture_output=True, text=True, check=False)
    if ended.returncode not in (0, 1):
        sys.exit(ended.stderr)
    own = json.loads(ended.stdout)["runs"][0]
    scores = [each["score"] for each in own["rounds"]]
    if all(score is None for score in scores):
        sys.exit(f"no round of {goal['goal']} was judged: {own['warnings']}")
    best = max(score for score in scores if score is not None)
    return Result(sum(each["tokens"] for each in own["rounds"]), scores, best, own["accepted"])


def tokens() -> None:
    print("| cost controls | tokens | all on saves | rounds | mean best score | accepted |")
    print("| --- | --- | --- | --- | --- | --- |")
    least = 0
    for name, settings in CONTROLS.items():
        results = [run(goal, settings) for goal in GOALS]
        spent = sum(own.tokens for own in results)
        least = least or spent
        print(
            f"| {name} | {spent:,} | {f'{1 - least / spent:.0%}' if settings else ''} "
            f"| {sum(len(own.scores) for own in results)} "
            f"| {statistics.mean(own.best for own in results):.1f} "
            f"| {sum(own.is_accepted for own in results)} of {len(results)} |",
            flush=True,
        )


def rounds() -> None:
    """Where either kind of feedback stops short of the threshold, it is what both do reach."""
    policy = [f"stop.threshold={THRESHOLD}", f"stop.max_rounds={MOST_ROUNDS}"]
    policy += ["stop.streak=1", "stop.patience=0"]
    print("| goal | threshold | actionable | descriptive |\n| --- | --- | --- | --- |")
    sums = [0, 0]
    for goal in GOALS:
        pair = [run(goal, policy + feedback) for feedback in ([], [DESCRIPTIVE])]
        threshold = math.floor(min(THRESHOLD, *(own.best for own in pair)))
        needed = [own.rounds_to(threshold) for own in pair]
        sums = [a + b for a, b in zip(sums, needed)]
        print(f"| {goal['goal']} | {threshold} | {needed[0]} | {needed[1]} |", flush=True)
    print(f"| all | | {sums[0]} | {sums[1]} |")


if __name__ == "__main__":
    tokens()
    print()
    rounds()
