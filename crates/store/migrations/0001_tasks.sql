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
