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
