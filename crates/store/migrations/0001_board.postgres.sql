-- A writer shares this lock from drawing an event's number until it commits. Whoever takes the lock alone
-- therefore knows that no number drawn so far can still turn up.
ALTER TABLE events ALTER COLUMN seq SET DEFAULT
    CASE WHEN pg_advisory_xact_lock_shared({events_lock}) IS NOT NULL THEN nextval('events_seq_seq') END;
