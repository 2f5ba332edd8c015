"""A LangGraph loop whose state holds 80 docs of 2 KB and a report of 12 KB.

peer.py write DATABASE ROUNDS | write-on DATABASE ROUNDS | write-small DATABASE | history DATABASE | start

The small thread has three rounds, 4 docs of 256 bytes and a report of 1 KB. After its rounds,
`write-on` prints a line and takes one more round for each query that it reads.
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


IS_SMALL = sys.argv[1] == "write-small"
HELD, NEW, DOC_BYTES, REPORT_BYTES = (4, 1, 256, 1024) if IS_SMALL else (80, 10, 2048, 12_288)


def docs(first: int, count: int) -> list[Document]:
    return [
        Document(prose(number, DOC_BYTES), metadata={"source": f"https://example.invalid/{number}"})
        for number in range(first, first + count)
    ]


def graph(rounds: int, saver: Any) -> Any:
    def search(state: State) -> dict[str, Any]:
        number = state["round"] + 1
        held = state["docs"][NEW:] + docs(HELD + NEW * (number - 1), NEW)
        query = input("ready\n") if number > rounds else f"tide {number}"
        return {"round": number, "queries": [query], "docs": held}

    def write(state: State) -> dict[str, Any]:
        return {"report": prose(-state["round"], REPORT_BYTES)}

    def judge(state: State) -> dict[str, Any]:
        gaps = [f"no figure for site {state['round'] + later}" for later in range(3)]
        return {"score": 100 - 60 / state["round"], "gaps": gaps}

    builder = StateGraph(State).add_sequence([search, write, judge])
    builder.add_edge(START, "search")
    last = sys.maxsize if sys.argv[1] == "write-on" else rounds
    builder.add_conditional_edges("judge", lambda own: END if own["round"] >= last else "search")
    return builder.compile(checkpointer=saver)


def saver_at(database: str) -> Any:
    if not database.startswith("postgres://"):
        return SqliteSaver.from_conn_string(database)
    from langgraph.checkpoint.postgres import PostgresSaver

    return PostgresSaver.from_conn_string(database)


if __name__ == "__main__" and sys.argv[1] != "start":
    with saver_at(sys.argv[2]) as opened:
        if sys.argv[1] != "history":
            opened.setup()
            first = {
                "topic": "潮汐发电",
                "round": 0,
                "docs": docs(0, HELD),
                "report": prose(0, REPORT_BYTES),
            }
            if IS_SMALL:
                graph(3, opened).invoke(first, {"configurable": {"thread_id": "small"}})
            else:
                graph(int(sys.argv[3]), opened).invoke(first, THREAD)
        else:
            print(len(list(graph(0, opened).get_state_history(THREAD))))
