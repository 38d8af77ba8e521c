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

CREATE TABLE messages (
    team_id {text} NOT NULL,
    number BIGINT NOT NULL,
    body {text} NOT NULL,
    PRIMARY KEY (team_id, number)
);

-- The rest lets a team's one attempt be paid in several parts.
