"""A write-and-judge loop with a common fault. docs/walkthrough.md finds it, and proves the fix."""

from __future__ import annotations

import json
import urllib.request

import stand_in

GOAL = "Write a brief on the Orrowmere tidal barrage."
THRESHOLD = 85
MAX_ROUNDS = 4
SERVER = stand_in.start()


def ask(model: str, prompt: str) -> str:
    body = json.dumps({"model": model, "messages": [{"role": "user", "content": prompt}]})
    headers = {"Content-Type": "application/json"}
    request = urllib.request.Request(f"{SERVER}/chat/completions", body.encode(), headers)
    with urllib.request.urlopen(request) as reply:
        return str(json.load(reply)["choices"][0]["message"]["content"])


def main() -> None:
    draft = ask("writer", GOAL)
    for number in range(1, MAX_ROUNDS + 1):
        rubric = "Score this brief from 0 to 100, and list its gaps, as JSON."
        verdict = json.loads(ask("judge", f"{rubric}\n\n{draft}"))
        print(f"round {number}: {verdict['score']}")
        if verdict["score"] >= THRESHOLD or number == MAX_ROUNDS:
            break
        draft = ask("writer", f"Improve this brief, and keep it short.\n\n{draft}")


if __name__ == "__main__":
    main()
