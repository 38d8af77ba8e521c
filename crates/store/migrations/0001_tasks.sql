-- Times are microseconds since 1970, money is micro-dollars, and flags are 0 or 1.
-- Words in braces stand for the types that the databases spell differently.

-- One row holds a whole task, so one statement reads it and one lock guards it.
CREATE TABLE tasks (
    seq {serial},
    id {text} NOT NULL UNIQUE,
    status {text} NOT NULL,
    poster {text} NOT NULL,
    -- A digest of the poster and the key that makes a post safe to repeat.
    post_key {text},
    -- What a claim needs of the ticket. `pool` is 'any', 'goal', or null if the task names its agent.
    pool {text},
    assignee {text},
    member {text},
    repository {text},
    priority BIGINT NOT NULL,
    parent {text},
    root {text},
    round BIGINT NOT NULL DEFAULT 1,
    epoch BIGINT NOT NULL DEFAULT 0,
    -- Set exactly while it runs.
    expires_at BIGINT,
    cancel_requested BIGINT NOT NULL DEFAULT 0,
    lost_leases BIGINT NOT NULL DEFAULT 0,
    -- The number of the last attempt of the claims that are over.
    sealed BIGINT NOT NULL DEFAULT 0,
    winning_attempt BIGINT,
    -- Its poster has yet to apply or reject its result.
    undecided BIGINT NOT NULL DEFAULT 0,
    branch {text},
    reason {text},
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    -- What a search looks in: the id and the start of the text, in lower case.
    words {text} NOT NULL,
    -- The rest is JSON, as is every `body`.
    holder {text},
    ticket {text},
    spec {text} NOT NULL,
    attempts {text} NOT NULL DEFAULT '[]',
    questions {text} NOT NULL DEFAULT '[]'
);
CREATE INDEX tasks_by_status ON tasks (status, seq);
CREATE INDEX tasks_by_poster ON tasks (poster, seq);
CREATE INDEX tasks_undecided ON tasks (poster, seq) WHERE undecided = 1;
CREATE UNIQUE INDEX tasks_by_key ON tasks (post_key) WHERE post_key IS NOT NULL;
CREATE INDEX tasks_by_parent ON tasks (parent, seq) WHERE parent IS NOT NULL;
CREATE INDEX tasks_by_root ON tasks (root) WHERE root IS NOT NULL;
CREATE INDEX open_assigned ON tasks (assignee, priority DESC, seq) WHERE status = 'open' AND assignee IS NOT NULL;
CREATE INDEX open_any ON tasks (pool, priority DESC, seq) WHERE status = 'open' AND pool = 'any';
CREATE INDEX open_unassigned ON tasks (pool, priority DESC, seq) WHERE status = 'open' AND assignee IS NULL;
CREATE INDEX open_for_member ON tasks (member) WHERE status = 'open' AND member IS NOT NULL;

CREATE TABLE labels (
    label {text} NOT NULL,
    task_seq BIGINT NOT NULL,
    PRIMARY KEY (label, task_seq)
);

-- How many tasks have finished in each status. Concurrent writers add to different shards.
CREATE TABLE tallies (
    status {text} NOT NULL,
    shard BIGINT NOT NULL,
    tasks BIGINT NOT NULL,
    PRIMARY KEY (status, shard)
);

-- For the current round. `about` is 'consent', with an empty `outfit`, or 'fit'.
CREATE TABLE stances (
    task_id {text} NOT NULL,
    owner {text} NOT NULL,
    about {text} NOT NULL,
    outfit {text} NOT NULL,
    kind {text} NOT NULL,
    reason {text},
    PRIMARY KEY (task_id, owner, about, outfit)
);
CREATE INDEX stances_asked ON stances (owner) WHERE kind = 'asked';

-- How often a goal has been claimed in the current round.
CREATE TABLE goal_claims (
    task_id {text} NOT NULL,
    owner {text} NOT NULL,
    outfit {text} NOT NULL,
    claims BIGINT NOT NULL,
    PRIMARY KEY (task_id, owner, outfit)
);

-- A revoked member has no token.
CREATE TABLE members (
    name {text} PRIMARY KEY,
    admin BIGINT NOT NULL,
    token_hash {text} UNIQUE
);

CREATE TABLE attempt_tokens (
    token_hash {text} PRIMARY KEY,
    task_id {text} NOT NULL,
    epoch BIGINT NOT NULL
);

CREATE TABLE terms (
    owner {text} NOT NULL,
    member {text} NOT NULL,
    consent {text} NOT NULL,
    daily_tokens BIGINT,
    PRIMARY KEY (owner, member)
);

CREATE TABLE spending (
    owner {text} NOT NULL,
    poster {text} NOT NULL,
    day BIGINT NOT NULL,
    tokens BIGINT NOT NULL,
    PRIMARY KEY (owner, poster, day)
);

CREATE TABLE settings (
    owner {text} PRIMARY KEY,
    body {text} NOT NULL
);

-- An offer's agents are in `rosters`, once for all the workers that have the same.
CREATE TABLE offers (
    owner {text} NOT NULL,
    worker {text} NOT NULL,
    roster {text} NOT NULL,
    good_until BIGINT NOT NULL,
    body {text} NOT NULL,
    PRIMARY KEY (owner, worker)
);

CREATE TABLE rosters (
    digest {text} PRIMARY KEY,
    good_until BIGINT NOT NULL,
    body {text} NOT NULL
);

-- Patches, logs and answers, in pieces, so that none has to fit in memory.
CREATE TABLE artifacts (
    task_id {text} NOT NULL,
    attempt BIGINT NOT NULL,
    kind {text} NOT NULL,
    start BIGINT NOT NULL,
    bytes {bytes} NOT NULL,
    PRIMARY KEY (task_id, attempt, kind, start)
);

CREATE TABLE events (
    seq {serial},
    task_id {text} NOT NULL,
    at BIGINT NOT NULL,
    body {text} NOT NULL
);
CREATE INDEX events_by_task ON events (task_id, seq);

CREATE TABLE holds (
    runner {text} PRIMARY KEY,
    held_until BIGINT NOT NULL,
    reason {text} NOT NULL
);

CREATE TABLE track_records (
    owner {text} PRIMARY KEY,
    body {text}
);

-- What each attempt counts for as things stand. `passed` is null where it is no evidence.
CREATE TABLE credits (
    task_id {text} NOT NULL,
    attempt BIGINT NOT NULL,
    agent {text} NOT NULL,
    runner {text} NOT NULL,
    owner {text},
    position {text},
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
    task_id {text} NOT NULL,
    part BIGINT NOT NULL,
    attempt BIGINT NOT NULL,
    agent {text} NOT NULL,
    runner {text} NOT NULL,
    owner {text},
    amount BIGINT NOT NULL,
    at BIGINT NOT NULL,
    UNIQUE (task_id, part),
    UNIQUE (task_id, attempt)
);

-- The latest tasks that each agent passed and, with a null `task_id`, the user's corrections.
CREATE TABLE examples (
    seq {serial},
    agent {text} NOT NULL,
    task_id {text},
    body {text} NOT NULL
);
CREATE INDEX examples_by_agent ON examples (agent, seq);
