ALTER TABLE ledger DROP CONSTRAINT ledger_task_id_attempt_key;
