-- The IDs of the request that made an audit record.

-- +goose Up

ALTER TABLE audit ADD COLUMN origin_request_id TEXT NOT NULL DEFAULT '';
ALTER TABLE audit ADD COLUMN origin_traceparent TEXT NOT NULL DEFAULT '';
