-- After a restore, tokens and endpoints wait for an operator's word.

-- +goose Up

CREATE TABLE suspension (
    id             BIGINT PRIMARY KEY, -- always 1
    reason         TEXT NOT NULL,      -- empty once the store is resumed
    since          BIGINT NOT NULL,
    changed_serial BIGINT NOT NULL,
    mac            BYTEA NOT NULL
);

CREATE INDEX audit_suspensions ON audit (seq) WHERE action IN ('store.suspended', 'store.resumed', 'store.rebuilt');
