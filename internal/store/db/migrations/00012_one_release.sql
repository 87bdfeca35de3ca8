-- Servers of earlier releases do not share a store with this one, so what was kept for them goes.

-- +goose Up

-- Release 0.2 reads this column before it sends anything. Without the new name, one that is still running would
-- send deliveries whose attempts it can no longer record, again and again.
ALTER TABLE lanes RENAME COLUMN width TO concurrency;

-- It reads this one before it records a signature. It cannot see later revocations, so it must not go on signing.
ALTER TABLE ledger RENAME COLUMN index_root TO unused;

DROP INDEX lanes_wake;
ALTER TABLE lanes DROP COLUMN wake_at;
ALTER TABLE outbox DROP COLUMN size;
DROP TABLE outbox_lock;

-- Finding this table empty, 0.2 says that the store is from a newer release. Without it, it would report an outage.
DELETE FROM oldest_reader;
