-- Times are microseconds since 1970, money is micro-dollars, and `spec` and `body` are JSON.
-- {serial} and {bytes} stand for the types that the databases spell differently.

CREATE TABLE tasks (
    seq {serial},
    id TEXT NOT NULL UNIQUE,
    status TEXT NOT NULL,
    spec TEXT NOT NULL,
    round BIGINT NOT NULL,
    winning_attempt BIGINT,
    branch TEXT,
    reason TEXT,
    epoch BIGINT NOT NULL,
    worker TEXT,
    lease_until BIGINT,
    cancel_requested BIGINT NOT NULL DEFAULT 0,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL
);
CREATE INDEX tasks_by_status ON tasks (status, seq);

CREATE TABLE attempts (
    task_id TEXT NOT NULL,
    number BIGINT NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (task_id, number)
);

-- Patches, logs and answers, in pieces, so that none has to fit in memory.
CREATE TABLE artifacts (
    task_id TEXT NOT NULL,
    attempt BIGINT NOT NULL,
    kind TEXT NOT NULL,
    start BIGINT NOT NULL,
    bytes {bytes} NOT NULL,
    PRIMARY KEY (task_id, attempt, kind, start)
);

CREATE TABLE events (
    seq {serial},
    task_id TEXT NOT NULL,
    at BIGINT NOT NULL,
    body TEXT NOT NULL
);
CREATE INDEX events_by_task ON events (task_id, seq);

CREATE TABLE holds (
    runner TEXT PRIMARY KEY,
    held_until BIGINT NOT NULL,
    reason TEXT NOT NULL
);

-- One row, whose body is null until there is evidence.
CREATE TABLE track_record (
    id BIGINT PRIMARY KEY,
    body TEXT
);
INSERT INTO track_record (id) VALUES (1);

-- What each attempt counts for as things stand. `passed` is null where it is no evidence.
CREATE TABLE credits (
    task_id TEXT NOT NULL,
    attempt BIGINT NOT NULL,
    agent TEXT NOT NULL,
    runner TEXT NOT NULL,
    owner TEXT,
    position TEXT,
    started_at BIGINT NOT NULL,
    tokens BIGINT,
    cost BIGINT,
    score DOUBLE PRECISION NOT NULL,
    passed BIGINT,
    won BIGINT NOT NULL,
    PRIMARY KEY (task_id, attempt)
);

-- Append-only. Every payment of a bounty has a part 1, so the first key allows one for each task.
CREATE TABLE ledger (
    seq {serial},
    task_id TEXT NOT NULL,
    part BIGINT NOT NULL,
    attempt BIGINT NOT NULL,
    agent TEXT NOT NULL,
    runner TEXT NOT NULL,
    owner TEXT,
    amount BIGINT NOT NULL,
    at BIGINT NOT NULL,
    UNIQUE (task_id, part),
    UNIQUE (task_id, attempt)
);

-- The latest tasks that each agent passed and, with a null `task_id`, the user's corrections.
CREATE TABLE examples (
    seq {serial},
    agent TEXT NOT NULL,
    task_id TEXT,
    body TEXT NOT NULL
);
CREATE INDEX examples_by_agent ON examples (agent, seq);
