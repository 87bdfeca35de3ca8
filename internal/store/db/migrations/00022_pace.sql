-- How fast a receiver that limits its rate is sent to. Both times are in microseconds.

-- +goose Up

ALTER TABLE lanes ADD COLUMN spacing BIGINT NOT NULL DEFAULT 0;
ALTER TABLE lanes ADD COLUMN next_turn BIGINT NOT NULL DEFAULT 0;
ALTER TABLE lanes ADD COLUMN strain BIGINT NOT NULL DEFAULT 0;
