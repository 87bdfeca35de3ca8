-- The heads that servers remembered when they found the ledger damaged. A repair reads them, and clears them away.

-- +goose Up

CREATE TABLE ledger_sightings (
    id       TEXT PRIMARY KEY,
    name     TEXT NOT NULL,
    salt     BYTEA NOT NULL,
    previous TEXT NOT NULL,
    named_at BIGINT NOT NULL,
    size     BIGINT NOT NULL,
    root     BYTEA NOT NULL,
    last_at  BIGINT NOT NULL,
    mac      BYTEA NOT NULL
);
