-- A server of release 0.2 that is still running passes over the rows that it cannot read. These names stop it first.

-- +goose Up

-- It would accept an event for an ordered endpoint, and queue nothing.
ALTER TABLE events RENAME COLUMN digest TO plain_digest;

-- It would move this mark past a revocation, which nobody would then announce.
ALTER TABLE announced RENAME COLUMN seq TO audit_seq;
