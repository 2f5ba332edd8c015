"""A stand-in for a model, on this machine, so that the walkthrough needs no key.

As a writer it keeps what the draft says, rewords it, and usually adds what the prompt asks about.
As a judge it counts the subjects that a draft covers, with some noise. The barrage is made up.
"""

from __future__ import annotations

import json
import random
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

# Each subject, with the fact that covers it and the complaint if that is missing.
SUBJECTS = {
    "turbines": ("It has 12 turbines, which make 180 MW.", "No count of the turbines."),
    "opened": ("It opened in 2019, after 6 years of work.", "It is not said when it opened."),
    "cost": ("It cost $410 million to build.", "No figure for the cost of building it."),
    "silt": ("Its basin gains 4 cm of silt a year.", "Nothing on silt in the basin."),
    "eels": ("A fish pass lets 70% of eels through.", "The effect on eels is left out."),
}
OPENINGS = ["closes", "spans", "dams", "crosses"]
# Unlike `random`'s own functions, this differs in each replay, as a model would.
chance = random.SystemRandom()


def write(prompt: str) -> str:
    facts = [fact for fact, _ in SUBJECTS.values()]
    kept = [fact for fact in facts if fact in prompt] or facts[:2]
    asked = [fact for word, (fact, _) in SUBJECTS.items() if word in prompt and fact not in kept]
    added = [fact for fact in asked if chance.random() < 0.8]
    verb = chance.choice([verb for verb in OPENINGS if verb not in prompt])
    return " ".join([f"The Orrowmere barrage {verb} a narrow estuary.", *kept, *added])


def judge(prompt: str) -> str:
    gaps = [complaint for fact, complaint in SUBJECTS.values() if fact not in prompt]
    return json.dumps({"score": 94 - 12 * len(gaps) + chance.randint(-1, 1), "gaps": gaps})


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        prompt = request["messages"][-1]["content"]
        text = (judge if request["model"] == "judge" else write)(prompt)
        choice = {"message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
        usage = {"prompt_tokens": len(prompt) // 4, "completion_tokens": len(text) // 4}
        body = json.dumps({"choices": [choice], "usage": usage}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


def start() -> str:
    """Serves on a free port until the program ends, and returns the base URL."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}/v1"
