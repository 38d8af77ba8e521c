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
