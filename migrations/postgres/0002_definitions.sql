-- The changes of migrations/sqlite, where they are explained.

ALTER TABLE counters ADD COLUMN outline TEXT, ADD COLUMN rewritten BIGINT NOT NULL DEFAULT 0;
-- The hash of the outline before that one, and the revision at which it was replaced.
ALTER TABLE counters ADD COLUMN earlier_outline TEXT;
ALTER TABLE counters ADD COLUMN outline_since BIGINT NOT NULL DEFAULT 0;

CREATE TABLE texts (
    hash TEXT PRIMARY KEY,
    content TEXT NOT NULL
);

CREATE TABLE definitions (
    id BIGINT PRIMARY KEY,
    asset TEXT NOT NULL,
    definition TEXT NOT NULL
);
CREATE INDEX definitions_by_asset ON definitions (asset);

CREATE TABLE awaiting_baseline (
    asset TEXT PRIMARY KEY
);
INSERT INTO awaiting_baseline SELECT DISTINCT asset FROM facts;
INSERT INTO awaiting_baseline SELECT DISTINCT asset FROM backfill_assets ON CONFLICT DO NOTHING;

ALTER TABLE facts ADD COLUMN doubts TEXT;
CREATE INDEX facts_with_doubts ON facts (asset) WHERE doubts IS NOT NULL;

ALTER TABLE runs ADD COLUMN definition BIGINT, ADD COLUMN began_as_of BIGINT, ADD COLUMN claimed_as TEXT;

ALTER TABLE marks ADD COLUMN reason TEXT;

ALTER TABLE sightings ADD COLUMN method TEXT NOT NULL DEFAULT '';
UPDATE sightings SET method = scans.method FROM scans WHERE scans.asset = sightings.asset;

CREATE TABLE scan_failures (
    asset TEXT PRIMARY KEY,
    error TEXT NOT NULL,
    since BIGINT NOT NULL
);
