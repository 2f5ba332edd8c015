"""Writes a short report from a few notes, has it judged, and goes round until it is good."""

import json
import os
from pathlib import Path
from typing import Any, TypedDict

import faiss
import numpy as np
from langchain_core.documents import Document
from langgraph.graph import END, START, StateGraph
from openai import OpenAI

MODEL = os.environ.get("MODEL", "gpt-4o-mini")
EMBEDDER = os.environ.get("EMBEDDER", "text-embedding-3-small")
# The barrage and its figures are made up.
NOTES = [
    "The Aldmere barrage cost $94 million to build.",
    "Its 12 turbines give 120 MW at the peak of a spring tide.",
    "Silt has filled 8% of the basin in 10 years.",
    "Counts of migrating eels fell by 30% after it closed the estuary.",
    "Its power sells for 6 cents a kilowatt-hour.",
]
JUDGE = """You are reviewing a report on {topic}.
Score it from 0 to 50 for its use of figures, and from 0 to 50 for covering both costs and risks.
Name the one thing that it lacks most.
Reply as JSON: {{"scores": {{"figures": 0, "coverage": 0}}, "gap": "..."}}

{report}"""
POINTS = {"type": "integer", "minimum": 0, "maximum": 50}

client = OpenAI()


class State(TypedDict, total=False):
    topic: str
    rounds: int
    queries: list[str]
    docs: list[Document]
    report: str
    score: int
    gaps: list[str]
    index: Any


def embed(texts: list[str]) -> Any:
    reply = client.embeddings.create(model=EMBEDDER, input=texts, encoding_format="float")
    return np.array([item.embedding for item in reply.data], dtype="float32")


def ask(prompt: str, **options: Any) -> str:
    messages: Any = [{"role": "user", "content": prompt}]
    reply = client.chat.completions.create(
        model=MODEL, messages=messages, max_tokens=200, **options
    )
    return str(reply.choices[0].message.content)


def record_of(**fields: Any) -> dict[str, Any]:
    return {"type": "object", "properties": fields, "required": list(fields)}


def rebuild(state: State) -> State:
    vectors = embed(NOTES)
    index = faiss.IndexFlatIP(vectors.shape[1])
    index.add(vectors)
    return {"index": index}


def research(state: State) -> State:
    query = (state["gaps"] or [state["topic"]])[0]
    _, nearest = state["index"].search(embed([query]), len(NOTES))
    held = [doc.page_content for doc in state["docs"]]
    new = [Document(NOTES[at]) for at in nearest[0] if NOTES[at] not in held][:2]
    return {"rounds": state["rounds"] + 1, "queries": [query], "docs": state["docs"] + new}


def write(state: State) -> State:
    notes = "\n".join(f"[{n}] {doc.page_content}" for n, doc in enumerate(state["docs"], 1))
    return {"report": ask(f"Write three sentences on {state['topic']} from these notes:\n{notes}")}


def evaluate(state: State) -> State:
    gap = {"type": "string", "maxLength": 120}
    schema = record_of(scores=record_of(figures=POINTS, coverage=POINTS), gap=gap)
    shape = {"type": "json_schema", "json_schema": {"name": "verdict", "schema": schema}}
    prompt = JUDGE.format(topic=state["topic"], report=state["report"])
    verdict = json.loads(ask(prompt, response_format=shape))
    return {"score": sum(verdict["scores"].values()), "gaps": [verdict["gap"]]}


def decide(state: State) -> str:
    is_good = state["score"] >= 95 and len(state["docs"]) == len(NOTES)
    return END if is_good or state["rounds"] >= 3 else "research"


builder = StateGraph(State)
builder.add_sequence([research, write, evaluate])
builder.add_edge(START, "research")
builder.add_conditional_edges("evaluate", decide, ["research", END])
graph = builder.compile()


def save(state: dict[str, Any]) -> None:
    path = Path("snapshots", f"report_round{state['rounds']}_score{state['score']}.json")
    path.parent.mkdir(exist_ok=True)
    text = json.dumps(state, default=lambda o: o.model_dump() if type(o) is Document else str(o))
    path.write_text(text, encoding="utf-8")
    print(f"round {state['rounds']}: {state['score']}")


if __name__ == "__main__":
    start: State = {"topic": "the Aldmere tidal barrage", "rounds": 0, "docs": [], "gaps": []}
    state: dict[str, Any] = {**start, **rebuild(start)}
    updates: Any = graph.stream({**start, "index": state["index"]}, stream_mode="updates")
    for update in updates:
        for node, written in update.items():
            state.update(written)
            if node == "evaluate":
                save(state)
