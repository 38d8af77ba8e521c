"""Routes tasks with semantic-router and all-MiniLM-L6-v2, and prints the median time a task.

Usage: peer.py AGENTS.jsonl < TASKS.json
"""

import importlib
import json
import statistics
import sys
import time
from pathlib import Path


def main() -> None:
    # Imported by name, so that checking this file's types does not need PyTorch installed.
    library = importlib.import_module("semantic_router")
    encoders = importlib.import_module("semantic_router.encoders")

    agents = map(json.loads, Path(sys.argv[1]).read_text(encoding="utf-8").splitlines())
    routes = [
        library.Route(name=agent["id"], utterances=[agent["description"], *agent["examples"]])
        for agent in agents
    ]
    encoder = encoders.HuggingFaceEncoder(name="sentence-transformers/all-MiniLM-L6-v2")
    router = library.IndexedRouter(encoder=encoder, routes=routes)

    times = []
    for task in json.load(sys.stdin):
        start = time.perf_counter()
        router(task)
        times.append(time.perf_counter() - start)
    print(json.dumps({"median_ms": statistics.median(times) * 1000}))


if __name__ == "__main__":
    main()
