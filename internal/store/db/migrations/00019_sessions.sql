-- Sign-ins. Rows are removed 12 hours after their start, and are in no backup or mirror.

-- +goose Up

CREATE TABLE sessions (
    id             TEXT PRIMARY KEY, -- a hash of the secret
    kind           TEXT NOT NULL,
    actor          TEXT NOT NULL,
    name           TEXT NOT NULL,
    tenant_id      TEXT NOT NULL,
    roles          TEXT NOT NULL,
    rate_limit     BIGINT NOT NULL,
    started_at     BIGINT NOT NULL,
    expires_at     BIGINT NOT NULL,
    ended_at       BIGINT NOT NULL,
    created_serial BIGINT NOT NULL,
    changed_serial BIGINT NOT NULL,
    mac            BYTEA NOT NULL
);
CREATE INDEX sessions_actor ON sessions (actor);
CREATE INDEX sessions_start ON sessions (started_at);
CREATE INDEX sessions_changed ON sessions (changed_serial);

CREATE INDEX audit_sessions ON audit (subject) WHERE action IN ('session.started', 'session.ended');
CREATE INDEX audit_sign_ins ON audit (actor, seq) WHERE action = 'session.started';
CREATE INDEX audit_sign_in_names ON audit (actor_name) WHERE action = 'session.started';
