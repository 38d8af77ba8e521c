-- Times are microseconds since 1970, money is micro-dollars, flags are 0 or 1, and every `body` is JSON.
-- Words in braces stand for the types that the databases spell differently.

-- ==== Tasks ====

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
    -- The rest is JSON. `holder` is null until it is claimed, and `ticket` unless it was posted for workers.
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

-- A task's labels, to filter by.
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

-- What has happened to each task. Each is stored with the change that it reports.
CREATE TABLE events (
    seq {serial},
    task_id {text} NOT NULL,
    at BIGINT NOT NULL,
    body {text} NOT NULL
);
CREATE INDEX events_by_task ON events (task_id, seq);

-- Patches, logs and answers, in pieces, so that none has to fit in memory.
CREATE TABLE artifacts (
    task_id {text} NOT NULL,
    attempt BIGINT NOT NULL,
    kind {text} NOT NULL,
    start BIGINT NOT NULL,
    bytes {bytes} NOT NULL,
    PRIMARY KEY (task_id, attempt, kind, start)
);

-- ==== Members ====

-- A revoked member has no token.
CREATE TABLE members (
    name {text} PRIMARY KEY,
    admin BIGINT NOT NULL,
    token_hash {text} UNIQUE
);

-- An agent's token, which is good while its task's lease has this epoch.
CREATE TABLE attempt_tokens (
    token_hash {text} PRIMARY KEY,
    task_id {text} NOT NULL,
    epoch BIGINT NOT NULL
);

-- A browser's sign-in. It ends with the token that opened it.
CREATE TABLE visits (
    visit_hash {text} PRIMARY KEY,
    token_hash {text} NOT NULL,
    good_until BIGINT NOT NULL
);

-- What an owner lets a member's tasks use.
CREATE TABLE terms (
    owner {text} NOT NULL,
    member {text} NOT NULL,
    consent {text} NOT NULL,
    daily_tokens BIGINT,
    PRIMARY KEY (owner, member)
);

-- The tokens of an owner's that a poster's tasks have used, by day.
CREATE TABLE spending (
    owner {text} NOT NULL,
    poster {text} NOT NULL,
    day BIGINT NOT NULL,
    tokens BIGINT NOT NULL,
    PRIMARY KEY (owner, poster, day)
);

-- Each owner's settings for their agents.
CREATE TABLE settings (
    owner {text} PRIMARY KEY,
    body {text} NOT NULL
);

-- ==== Workers and claims ====

-- An offer's agents are in `rosters`, once for all the workers that have the same.
CREATE TABLE offers (
    owner {text} NOT NULL,
    worker {text} NOT NULL,
    roster {text} NOT NULL,
    good_until BIGINT NOT NULL,
    body {text} NOT NULL,
    PRIMARY KEY (owner, worker)
);

-- The agents on offer, by a digest of `body`.
CREATE TABLE rosters (
    digest {text} PRIMARY KEY,
    good_until BIGINT NOT NULL,
    body {text} NOT NULL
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

-- Runners that are not to be used for a while.
CREATE TABLE holds (
    runner {text} PRIMARY KEY,
    held_until BIGINT NOT NULL,
    reason {text} NOT NULL
);

-- ==== What is learned and earned ====

-- What is known of each owner's agents and runners.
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
    cost_micros BIGINT,
    score DOUBLE PRECISION NOT NULL,
    passed BIGINT,
    won BIGINT NOT NULL,
    PRIMARY KEY (task_id, attempt)
);

-- Append-only. Every payment of a bounty has a part 1, so the key allows one for each task.
CREATE TABLE ledger (
    seq {serial},
    task_id {text} NOT NULL,
    part BIGINT NOT NULL,
    attempt BIGINT NOT NULL,
    agent {text} NOT NULL,
    runner {text} NOT NULL,
    owner {text},
    -- Of the work that earned it, for the leaderboard to select by. No row of `credits` need match a payment.
    position {text},
    started_at BIGINT NOT NULL,
    amount_micros BIGINT NOT NULL,
    at BIGINT NOT NULL,
    UNIQUE (task_id, part)
);

-- The latest tasks that each owner's agents passed and, with a null `task_id`, the owner's corrections.
CREATE TABLE examples (
    seq {serial},
    owner {text} NOT NULL,
    agent {text} NOT NULL,
    task_id {text},
    text {text} NOT NULL
);
CREATE INDEX examples_by_agent ON examples (owner, agent, seq);

-- ==== Plans and teams ====

-- A plan's run is a task. This is what it runs, as of its latest round.
CREATE TABLE plans (
    task_id {text} PRIMARY KEY,
    task_seq BIGINT NOT NULL UNIQUE,
    body {text} NOT NULL,
    footing {text} NOT NULL
);

-- The steps that have got anywhere in that round. `step_task` is the task in `body`.
CREATE TABLE plan_steps (
    task_id {text} NOT NULL,
    name {text} NOT NULL,
    step_task {text},
    body {text} NOT NULL,
    PRIMARY KEY (task_id, name)
);

-- One row holds a whole team but for its thread. A change locks the row of its task first, and then this.
CREATE TABLE teams (
    seq {serial},
    id {text} NOT NULL UNIQUE,
    task_id {text} NOT NULL,
    owner {text} NOT NULL,
    state {text} NOT NULL,
    body {text} NOT NULL
);
CREATE INDEX teams_by_task ON teams (task_id);
CREATE INDEX teams_in_review ON teams (owner) WHERE state = 'review';

-- A team's thread.
CREATE TABLE messages (
    team_id {text} NOT NULL,
    number BIGINT NOT NULL,
    body {text} NOT NULL,
    PRIMARY KEY (team_id, number)
);

-- ==== Notes and the usher ====

-- Every change to a topic's notes, signals or turns first locks its row here. `version` goes up with each change
-- to a note, and `resets` when one is forgotten, so that a reader can keep up by reading only what is new.
CREATE TABLE topics (
    name {text} PRIMARY KEY,
    version BIGINT NOT NULL DEFAULT 0,
    resets BIGINT NOT NULL DEFAULT 0,
    counts {text} NOT NULL DEFAULT '{}',
    admitted {text} NOT NULL DEFAULT '[]'
);

-- `live_until` follows from the evidence in `body`. It is here to be searched by, and is 0 if the note is not live.
CREATE TABLE notes (
    seq {serial},
    id {text} NOT NULL UNIQUE,
    topic {text} NOT NULL,
    text_key {text} NOT NULL,
    version BIGINT NOT NULL,
    live_until BIGINT NOT NULL,
    body {text} NOT NULL,
    UNIQUE (topic, text_key)
);
CREATE INDEX notes_by_version ON notes (topic, version);
CREATE INDEX notes_by_life ON notes (topic, live_until);

-- The usher's hints that a faded note matters to a turn.
CREATE TABLE signals (
    seq {serial},
    id {text} NOT NULL UNIQUE,
    topic {text} NOT NULL,
    body {text} NOT NULL
);
CREATE INDEX signals_by_topic ON signals (topic, seq);

-- The usher's queue. A turn is taken only while a runner is asked about it.
CREATE TABLE turns (
    seq {serial},
    id {text} NOT NULL UNIQUE,
    taken_until BIGINT NOT NULL DEFAULT 0,
    body {text} NOT NULL
);

-- The usher's calls to runners.
CREATE TABLE usher_receipts (
    seq {serial},
    topic {text} NOT NULL,
    day BIGINT NOT NULL,
    body {text} NOT NULL
);
CREATE INDEX usher_receipts_by_day ON usher_receipts (day);
