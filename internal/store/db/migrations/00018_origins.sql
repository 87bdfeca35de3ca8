-- Who was behind an audit record's actor, and where.

-- +goose Up

ALTER TABLE audit ADD COLUMN origin_user TEXT NOT NULL DEFAULT '';
ALTER TABLE audit ADD COLUMN origin_host TEXT NOT NULL DEFAULT '';
ALTER TABLE audit ADD COLUMN origin_workload TEXT NOT NULL DEFAULT '';
ALTER TABLE audit ADD COLUMN origin_address TEXT NOT NULL DEFAULT '';
