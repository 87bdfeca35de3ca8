-- Release 0.2 cannot read an ordered endpoint, so one that is still running would accept an event for it and queue nothing.
-- It names this column whenever it stores an event.

-- +goose Up

ALTER TABLE events RENAME COLUMN digest TO plain_digest;
