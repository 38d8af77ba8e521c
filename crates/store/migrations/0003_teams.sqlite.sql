ALTER TABLE ledger RENAME TO whole_payments;
CREATE TABLE ledger (
    seq INTEGER PRIMARY KEY,
    task_id TEXT NOT NULL,
    part BIGINT NOT NULL,
    attempt BIGINT NOT NULL,
    agent TEXT NOT NULL,
    runner TEXT NOT NULL,
    owner TEXT,
    amount BIGINT NOT NULL,
    at BIGINT NOT NULL,
    UNIQUE (task_id, part)
);
INSERT INTO ledger SELECT * FROM whole_payments;
DROP TABLE whole_payments;
