-- A delivery knows its tenant.

-- +goose Up

ALTER TABLE deliveries ADD COLUMN tenant_id TEXT NOT NULL DEFAULT ''; -- whose endpoint it was made for
CREATE INDEX deliveries_tenant ON deliveries (project, tenant_id, status, id) WHERE tenant_id <> '';
