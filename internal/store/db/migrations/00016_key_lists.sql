-- +goose Up

-- Each key list that an entry of the ledger names. Its hash authenticates it.
CREATE TABLE key_lists (
    sha256 TEXT PRIMARY KEY, -- of the list, in hex
    body   BYTEA NOT NULL    -- the list, or a patch that makes it from another
);

-- Each project's last "keys" entry. A project with no row is due one.
CREATE TABLE ledger_listings (
    project     TEXT PRIMARY KEY,
    ledger      TEXT NOT NULL,   -- the name that the ledger had
    entry_index BIGINT NOT NULL,
    at          TEXT NOT NULL,
    sha256      TEXT NOT NULL,
    hidden      TEXT NOT NULL,
    serial      BIGINT NOT NULL, -- the project's changed_serial when it was last found to have this list
    audit_seq   BIGINT NOT NULL, -- the last audit record that it was held to then
    mac         BYTEA NOT NULL
);
