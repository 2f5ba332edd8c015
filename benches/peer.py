"""A LangGraph loop whose state holds 80 docs of 2 KB and a report of 12 KB.

peer.py write DATABASE ROUNDS | history DATABASE | start
"""

import sys
from typing import Any, TypedDict

from langchain_core.documents import Document
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import END, START, StateGraph
from workloads import prose

THREAD: Any = {"configurable": {"thread_id": "speed"}, "recursion_limit": 10_000}


class State(TypedDict):
    topic: str
    round: int
    queries: list[str]
    docs: list[Document]
    report: str
    score: float
    gaps: list[str]


def docs(first: int, count: int) -> list[Document]:
    return [
        Document(prose(number, 2048), metadata={"source": f"https://example.invalid/{number}"})
        for number in range(first, first + count)
    ]


def graph(rounds: int, saver: SqliteSaver) -> Any:
    def search(state: State) -> dict[str, Any]:
        number = state["round"] + 1
        held = state["docs"][10:] + docs(70 + 10 * number, 10)
        return {"round": number, "queries": [f"tide {number}"], "docs": held}

    def write(state: State) -> dict[str, Any]:
        return {"report": prose(-state["round"], 12_288)}

    def judge(state: State) -> dict[str, Any]:
        gaps = [f"no figure for site {state['round'] + later}" for later in range(3)]
        return {"score": 100 - 60 / state["round"], "gaps": gaps}

    builder = StateGraph(State).add_sequence([search, write, judge])
    builder.add_edge(START, "search")
    builder.add_conditional_edges("judge", lambda own: END if own["round"] >= rounds else "search")
    return builder.compile(checkpointer=saver)


if __name__ == "__main__" and sys.argv[1] != "start":
    with SqliteSaver.from_conn_string(sys.argv[2]) as opened:
        if sys.argv[1] == "write":
            first = {
                "topic": "潮汐发电",
                "round": 0,
                "docs": docs(0, 80),
                "report": prose(0, 12_288),
            }
            graph(int(sys.argv[3]), opened).invoke(first, THREAD)
        else:
            print(len(list(graph(0, opened).get_state_history(THREAD))))
