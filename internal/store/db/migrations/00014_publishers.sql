-- A delivery's queued_by is its event's publisher, whoever sends it again. Package instance puts older rows right.

-- +goose Up

ALTER TABLE deliveries ADD COLUMN released_by TEXT NOT NULL DEFAULT ''; -- the admin who sent it again after a cascade
ALTER TABLE deliveries ADD COLUMN blocked TEXT NOT NULL DEFAULT '';     -- why the queue may not sign its snapshot
ALTER TABLE deliveries ADD COLUMN sign_as TEXT NOT NULL DEFAULT '';     -- the admin who had it signed again all the same
ALTER TABLE deliveries ADD COLUMN replaces TEXT NOT NULL DEFAULT '';    -- the signature that this admin chose to replace

CREATE INDEX deliveries_blocked ON deliveries (project, endpoint_id) WHERE blocked <> '';

INSERT INTO upgrade_due (id) SELECT 1 FROM store WHERE NOT EXISTS (SELECT 1 FROM upgrade_due) LIMIT 1;
