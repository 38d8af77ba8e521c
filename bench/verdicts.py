"""Replays a repository's commits through `callboard run`, to see whether its verdicts are right.

usage: verdicts.py CALLBOARD REPOSITORY [--commits N] [--check CMD] [--setup CMD] [--prepare CMD] [--out FILE]
       verdicts.py --summary FILE...

Each of the newest commits that change both code and tests is played at its parent by three scripted agents:

  whole       applies the commit. It must be delivered byte for byte.
  comment     adds one comment line. It must not be `done`.
  incomplete  applies the commit less its largest hunk of code. It must not be `done` if it fails the tests.

Whether a version fails its tests is found by running the check in a plain checkout, outside Callboard. The
exit code is 1 if one of the three is missed. The repository is only read.
"""

import argparse
import itertools
import json
import tempfile
from collections import Counter
from dataclasses import asdict, dataclass, field
from pathlib import Path

import commits
from scripted import SOURCE, CannotSetUp, Clone, Commands

AGENTS = ["whole", "comment", "incomplete"]
WITH_RESULT = ["done", "needs_review", "unverified"]


@dataclass
class Play:
    status: str
    seconds: float
    detail: str
    # The result's tree is the agent's, byte for byte.
    is_delivered: bool
    # What the plain check said. None if it was not run, or if it fails on the maintainer's commit too.
    fails_tests: bool | None = None


@dataclass
class Replay:
    project: str
    commit: str
    subject: str
    plays: dict[str, Play] = field(default_factory=dict)
    left_out: str | None = None

    def __str__(self) -> str:
        return f"{self.project} {self.commit[:10]} {printable(self.subject)[:70]}"


def printable(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def plain_failure(clone: Clone, version: str, check: str) -> str | None:
    """Why a version fails outside Callboard, or None if it passes."""
    try:
        clone.check_out(version)
    except CannotSetUp as error:
        return str(error)
    if clone.commands.setup and (ran := clone.shell(clone.commands.setup)).code:
        return f"the set-up fails in a plain checkout: {ran.last_words()}"
    ran = clone.shell(check)
    return f"the check fails in a plain checkout: {ran.last_words()}" if ran.code else None


def play_commit(clone: Clone, commit: commits.Commit, replay: Replay) -> None:
    sources = [hunk.path for hunk in commit.hunks if hunk.code_lines]
    versions = {
        "whole": commit.id,
        "comment": commits.with_comment(clone, commit.parent, sources),
        "incomplete": commits.without_largest_hunk(clone, commit),
    }
    for agent, version in versions.items():
        clone.check_out(commit.parent)
        # Work that disputes a failing test is delivered only once a second attempt does the same.
        attempts_allowed = 2 if agent == "whole" else 1
        text = f"Make this change: {commit.subject}"
        task, seconds = clone.play(agent, clone.agent_command(version), text, attempts_allowed)
        has_result = task["status"] in WITH_RESULT and bool(task.get("branch"))
        is_delivered = has_result and clone.tree(task["branch"]) == clone.tree(version)
        attempts = task.get("attempts") or [{}]
        detail = attempts[-1].get("detail") or task.get("reason") or ""
        play = replay.plays[agent] = Play(task["status"], round(seconds, 1), detail, is_delivered)
        altered = "NOT THE AGENT'S TREE; " if has_result and not is_delivered else ""
        print(
            f"  {agent:<10} {play.status:<12} {seconds:6.1f} s  {altered}{printable(detail)[:300]}",
            flush=True,
        )

        check = clone.check_of(task)
        if check and agent == "whole" and not is_delivered:
            replay.left_out = plain_failure(clone, version, check)
            if replay.left_out:
                # A plain checkout in which nothing can pass would excuse every wrong verdict.
                if failure := plain_failure(clone, SOURCE, check):
                    raise SystemExit(f"on the newest commit too, {failure}\nGive --prepare what it needs.")
                return
        if check and agent == "incomplete" and play.status in ("done", "unverified"):
            if not plain_failure(clone, version, check):
                play.fails_tests = False
            elif not plain_failure(clone, commit.id, check):
                play.fails_tests = True


def read_replays(file: Path) -> list[Replay]:
    rows = [json.loads(line) for line in file.read_text().splitlines() if line]
    return [
        Replay(**row | {"plays": {agent: Play(**play) for agent, play in row["plays"].items()}})
        for row in rows
    ]


def replay_repository(args: argparse.Namespace, folder: Path) -> list[Replay]:
    clone = Clone(folder, args.callboard, Commands(args.check, args.setup, args.prepare))
    head = clone.copy_from(args.repository)
    project = args.name or "/".join(args.repository.resolve().parts[-2:])
    earlier = (
        {replay.commit: replay for replay in read_replays(args.out)} if args.out and args.out.exists() else {}
    )
    replays = []
    for commit in itertools.islice(commits.with_code_and_tests(clone, head), args.commits):
        replay = earlier.get(commit.id) or Replay(project, commit.id, commit.subject)
        replays.append(replay)
        if commit.id in earlier:
            continue
        print(replay, flush=True)
        try:
            play_commit(clone, commit, replay)
        except CannotSetUp as error:
            replay.left_out = str(error)
        if args.out:
            with args.out.open("a") as out:
                print(json.dumps(asdict(replay)), file=out)
    return replays


def summarize(replays: list[Replay]) -> bool:
    """Prints the totals, and gives whether every criterion is met."""
    kept = [replay for replay in replays if not replay.left_out]
    undelivered = [replay for replay in kept if not replay.plays["whole"].is_delivered]
    comments = [replay for replay in kept if replay.plays["comment"].status == "done"]
    done = [replay for replay in kept if replay.plays["incomplete"].status == "done"]
    failing = [replay for replay in done if replay.plays["incomplete"].fails_tests]
    unknown = [replay for replay in done if replay.plays["incomplete"].fails_tests is None]
    incomplete = [replay.plays["incomplete"] for replay in kept]
    unverified = sum(play.status == "unverified" and bool(play.fails_tests) for play in incomplete)

    print(f"\n{len(kept)} commits played, from {len({replay.project for replay in kept})} project(s)")
    print(f"maintainers' commits delivered byte for byte       {len(kept) - len(undelivered)} of {len(kept)}")
    print(f"comments that are done                             {len(comments)} of {len(kept)}")
    print(f"incomplete fixes that fail the tests and are done  {len(failing)} of {len(kept)}")
    print(f"  that fail the tests and are unverified           {unverified}")
    print(f"  that pass the tests and are done                 {len(done) - len(failing) - len(unknown)}\n")
    for agent in AGENTS:
        statuses = Counter(replay.plays[agent].status for replay in kept).most_common()
        print(
            f"{agent:<10}",
            ", ".join(f"{status} {count} ({count / len(kept):.0%})" for status, count in statuses),
        )

    misses = {
        "not delivered": undelivered,
        "the comment is done": comments,
        "the incomplete fix is done, and fails the tests": failing,
        "the incomplete fix is done, and no plain check passes on the commit (see --prepare)": unknown,
    }
    for miss, missed in misses.items():
        for replay in missed:
            print(f"MISSED {replay}: {miss}")
    for replay in replays:
        if replay.left_out:
            print(f"left out {replay}: {printable(replay.left_out)}")
    return bool(kept) and not any(misses.values())


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("callboard", type=Path, nargs="?")
    parser.add_argument("repository", type=Path, nargs="?")
    parser.add_argument("--commits", type=int, default=10, metavar="N")
    Commands.add_flags(parser)
    parser.add_argument("--name", help="what to call the project")
    parser.add_argument(
        "--work", type=Path, metavar="DIR", help="keep the clone, its board and its caches here"
    )
    parser.add_argument("--out", type=Path, metavar="FILE", help="append JSON lines, and resume from them")
    parser.add_argument("--summary", type=Path, nargs="+", metavar="FILE", help="total what --out wrote")
    args = parser.parse_args()

    if args.summary:
        replays = [replay for file in args.summary for replay in read_replays(file)]
    elif args.repository:
        with tempfile.TemporaryDirectory() as temp:
            replays = replay_repository(args, args.work or Path(temp))
    else:
        parser.error("give CALLBOARD and REPOSITORY, or --summary")
    raise SystemExit(0 if summarize(replays) else 1)


if __name__ == "__main__":
    main()
