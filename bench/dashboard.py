"""Times the dashboard's board page with 100 tasks and with 100,000, in turns.

usage: dashboard.py CALLBOARD [--tasks N] [--rounds N]

A few real tasks are made, one of each status that stays, and their rows are copied until the board is full.
"""

import argparse
import contextlib
import http.client
import json
import shutil
import sqlite3
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

SHOP = Path(__file__).parent.parent / "tests/browser/shop"
TOKEN = "a-token-for-the-benchmark"
PAGES = {"the board": "/", "one status": "/?status=done", "a search that finds nothing": "/?q=nowhere"}
COMMANDS = [
    ["run", "Fix the date parser for ISO weeks", "--agent", "backend"],
    ["run", "Tidy the whitespace", "--agent", "intern", "--attempts", "1"],
    ["run", "Patch the parser", "--agent", "patcher", "--no-check"],
    ["post", "Write the changelog"],
    ["post", "Write the release notes"],
    ["cancel", "last"],
]


def fill(database: Path, tasks: int) -> None:
    with contextlib.closing(sqlite3.connect(database)) as db, db:
        columns = [row[1] for row in db.execute("PRAGMA table_info(tasks)") if row[1] not in ("seq", "id")]
        copied, (real,) = ", ".join(columns), db.execute("SELECT COUNT(*) FROM tasks").fetchone()
        db.executemany(
            f"INSERT INTO tasks (id, {copied}) SELECT ?, {copied} FROM tasks WHERE seq = ?",
            ((f"{number:010}", number % real + 1) for number in range(real, tasks)),
        )
        db.execute(
            "UPDATE tallies SET tasks = (SELECT COUNT(*) FROM tasks t WHERE t.status = tallies.status)"
        )


@contextlib.contextmanager
def board(binary: Path, tasks: int) -> Iterator[tuple[http.client.HTTPConnection, str]]:
    """A connection to a server with this many tasks, and a member's cookie."""
    with tempfile.TemporaryDirectory() as home:
        project = shutil.copytree(SHOP, Path(home, "shop"))
        env = {"HOME": home, "PATH": "/usr/bin:/bin", "USER": "ana"}
        for command in COMMANDS:
            subprocess.run([binary, *command], cwd=project, env=env, capture_output=True, check=False)
        fill(project / ".callboard/history.db", tasks)
        # With a host's name it lends nobody its project, whose files would take most of the time.
        serve = [str(binary), "serve", "--listen", "127.0.0.1:0", "--host", "bench", "--json"]
        with subprocess.Popen(
            serve, cwd=project, env=env | {"CALLBOARD_TOKEN": TOKEN}, stdout=subprocess.PIPE, text=True
        ) as server:
            try:
                assert server.stdout
                printed = server.stdout.readline()
                connection = http.client.HTTPConnection(json.loads(printed)["url"].removeprefix("http://"))
                connection.request("POST", "/sign-in", f"token={TOKEN}")
                with connection.getresponse() as response:
                    cookie = response.headers["set-cookie"].split(";")[0]
                yield connection, cookie
            finally:
                server.terminate()


def milliseconds(connection: http.client.HTTPConnection, cookie: str, path: str) -> float:
    started = time.perf_counter()
    connection.request("GET", path, headers={"cookie": cookie})
    if b'id="tasks"' not in connection.getresponse().read():
        raise SystemExit(f"{path} is not the board")
    return (time.perf_counter() - started) * 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("callboard", type=Path)
    parser.add_argument("--tasks", type=int, default=100_000)
    parser.add_argument("--rounds", type=int, default=100)
    args = parser.parse_args()
    binary = args.callboard.resolve()
    with board(binary, 100) as small, board(binary, args.tasks) as large:
        for name, path in PAGES.items():
            times = [(milliseconds(*small, path), milliseconds(*large, path)) for _ in range(args.rounds)]
            few, many = (statistics.median(column) for column in zip(*times, strict=True))
            print(
                f"{name}: {few:.2f} ms with 100 tasks, {many:.2f} ms with {args.tasks:,}: {many / few:.2f}x"
            )


if __name__ == "__main__":
    main()
