-- An operator can hold every endpoint of a tenant.

-- +goose Up

CREATE TABLE tenant_pauses (
    id             TEXT PRIMARY KEY, -- the project, a slash and the tenant
    project        TEXT NOT NULL,
    tenant_id      TEXT NOT NULL,
    reason         TEXT NOT NULL,    -- empty once the tenant is resumed; the row stays, so that replicas hear of it
    paused_at      BIGINT NOT NULL,
    changed_serial BIGINT NOT NULL,
    mac            BYTEA NOT NULL
);
CREATE INDEX tenant_pauses_changed ON tenant_pauses (changed_serial);
