-- +goose Up

-- How many of the last entries have hashes that are not in a tile yet.
ALTER TABLE ledger ADD COLUMN untiled BIGINT NOT NULL DEFAULT 0;

-- The index's own head. With no row, servers build the index from the entries.
CREATE TABLE ledger_indexed (
    id         BIGINT PRIMARY KEY,
    size       BIGINT NOT NULL, -- of the tree whose entries the index holds
    root       BYTEA NOT NULL,  -- of that tree
    index_root BYTEA NOT NULL,
    mac        BYTEA NOT NULL
);
DELETE FROM ledger_index;

-- The signature of an event's snapshot.
ALTER TABLE events ADD COLUMN key_id TEXT NOT NULL DEFAULT '';
ALTER TABLE events ADD COLUMN sig TEXT NOT NULL DEFAULT '';

CREATE INDEX stopped_tokens_changed ON stopped_tokens (changed_serial);

UPDATE oldest_reader SET version = 11;
