-- An ordered endpoint gets the events that share an order key one at a time.

-- +goose Up

ALTER TABLE endpoints ADD COLUMN ordered BOOLEAN NOT NULL DEFAULT false;

ALTER TABLE event_summaries ADD COLUMN order_key TEXT NOT NULL DEFAULT ''; -- a keyed hash
ALTER TABLE event_summaries ADD COLUMN sequence BIGINT NOT NULL DEFAULT 0; -- above that of every event accepted before
CREATE INDEX event_summaries_sequence ON event_summaries (sequence);

-- Copies of the event's, while the delivery is pending for an ordered endpoint.
ALTER TABLE deliveries ADD COLUMN order_key TEXT NOT NULL DEFAULT '';
ALTER TABLE deliveries ADD COLUMN sequence BIGINT NOT NULL DEFAULT 0;
CREATE INDEX deliveries_order ON deliveries (endpoint_id, order_key, sequence, event_ref) WHERE status = 'pending';
