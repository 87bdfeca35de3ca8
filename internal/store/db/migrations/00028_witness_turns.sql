-- +goose Up

-- When any replica may next ask a witness. It says only when, so it is not authenticated.
CREATE TABLE witness_turns (
    witness  TEXT PRIMARY KEY,
    next_at  BIGINT NOT NULL,
    failures BIGINT NOT NULL -- in a row
);
