-- Retained events can be sent to endpoints and tenants that came later.

-- +goose Up

ALTER TABLE event_summaries ADD COLUMN size BIGINT NOT NULL DEFAULT 0;     -- of a body
ALTER TABLE event_summaries ADD COLUMN additions TEXT NOT NULL DEFAULT ''; -- who added which tenant by publishing it again
CREATE INDEX event_summaries_added ON event_summaries (project, ref) WHERE additions <> '';

-- It only says where to look in event_summaries, so it is not authenticated. Package instance fills it for older events.
CREATE TABLE event_types (
    project TEXT NOT NULL,
    tenant  TEXT NOT NULL, -- '' for all of the project's events
    type    TEXT NOT NULL,
    period  TEXT NOT NULL, -- the start of ref
    ref     TEXT NOT NULL, -- of the first such event in the period
    PRIMARY KEY (project, tenant, type, period)
);

INSERT INTO upgrade_due (id) SELECT 1 FROM store WHERE NOT EXISTS (SELECT 1 FROM upgrade_due) LIMIT 1;
