-- Both are JSON. `earlier_result` is set only while a later round runs or waits for an answer.
ALTER TABLE tasks ADD COLUMN replies {text} NOT NULL DEFAULT '[]';
ALTER TABLE tasks ADD COLUMN earlier_result {text};

-- The files that go with tasks and replies, by the SHA-256 of their contents.
CREATE TABLE attachments (
    digest {text} PRIMARY KEY,
    bytes {bytes} NOT NULL
);
