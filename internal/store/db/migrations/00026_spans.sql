-- The ledger's summaries have levels, and its index finds snapshots. Servers make both again from the entries.

-- +goose Up

DROP TABLE ledger_summaries;
CREATE TABLE ledger_summaries (
    level    BIGINT NOT NULL, -- 0 for a bundle; each level covers 16 times as many entries as the one below
    number   BIGINT NOT NULL,
    hash     BYTEA NOT NULL,  -- of those entries in the tree
    first_at TEXT NOT NULL,
    last_at  TEXT NOT NULL,
    terms    BYTEA NOT NULL,
    mac      BYTEA NOT NULL,
    PRIMARY KEY (level, number)
);
DELETE FROM ledger_indexed;
DELETE FROM ledger_index;
