-- What a key keeps, and a project's ledger mode, move into their own rows. That takes the store key, so package
-- instance does it. The tables kept and ledger_modes stay, empty, for older backups to be loaded into.

-- +goose Up

ALTER TABLE keys ADD COLUMN keeping TEXT NOT NULL DEFAULT '';          -- JSON
ALTER TABLE projects ADD COLUMN ledger_mode BIGINT NOT NULL DEFAULT 0; -- 1 require, 2 off; 0 until it has been moved

-- It has a row while the part of an upgrade that takes the store key is still to be done.
CREATE TABLE upgrade_due (id BIGINT PRIMARY KEY);
INSERT INTO upgrade_due (id) SELECT 1 FROM store LIMIT 1;
