-- Events and replies are encrypted under the store key, and can be erased.

-- +goose Up

-- content takes the place of digest, members, document and snapshot, which are empty once a row is encrypted.
ALTER TABLE events ADD COLUMN has_snapshot BOOLEAN NOT NULL DEFAULT false;
ALTER TABLE events ADD COLUMN erased BOOLEAN NOT NULL DEFAULT false;
ALTER TABLE events ADD COLUMN content BYTEA;

ALTER TABLE event_summaries ADD COLUMN erased BOOLEAN NOT NULL DEFAULT false;

ALTER TABLE deliveries ADD COLUMN erased BOOLEAN NOT NULL DEFAULT false;
ALTER TABLE deliveries ADD COLUMN replies BYTEA; -- the excerpts and errors of its attempts

-- It has a row for each table that may still hold plain text, with the id up to which it holds none.
CREATE TABLE encryption_due (
    name    TEXT PRIMARY KEY,
    done_to TEXT NOT NULL
);
INSERT INTO encryption_due (name, done_to) SELECT 'events', '' FROM events LIMIT 1;
INSERT INTO encryption_due (name, done_to) SELECT 'deliveries', '' FROM deliveries LIMIT 1;
