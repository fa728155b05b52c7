-- The hash, in `texts`, of the outline of the project under which facts were last written.
ALTER TABLE counters ADD COLUMN outline TEXT;
-- The hash of the outline before that one, and the revision at which it was replaced.
ALTER TABLE counters ADD COLUMN earlier_outline TEXT;
ALTER TABLE counters ADD COLUMN outline_since INTEGER NOT NULL DEFAULT 0;
-- The last revision at which rows were moved or rewritten in place, as by a rename. A process that
-- was behind it reads the store afresh.
ALTER TABLE counters ADD COLUMN rewritten INTEGER NOT NULL DEFAULT 0;

-- Each text once, by its hash: code with its secrets masked, lists of keys, and the outline.
CREATE TABLE texts (
    hash TEXT PRIMARY KEY,
    content TEXT NOT NULL
) STRICT;

-- What an asset was when partitions of it were built. From here on, `facts.code_version` holds an
-- id of this table. A fact that still holds a hash is judged by its asset's baseline, which is a row
-- here too.
CREATE TABLE definitions (
    -- The revision at which it was stored.
    id INTEGER PRIMARY KEY,
    asset TEXT NOT NULL,
    -- JSON: the code version, and the hashes of the code and of each input's keys.
    definition TEXT NOT NULL
) STRICT;
CREATE INDEX definitions_by_asset ON definitions (asset);

-- A baseline takes the configuration, which a migration does not have. So the first process whose
-- configuration has one of these assets records its baseline.
CREATE TABLE awaiting_baseline (
    asset TEXT PRIMARY KEY
) STRICT;
INSERT INTO awaiting_baseline SELECT DISTINCT asset FROM facts UNION SELECT asset FROM backfill_assets;

-- JSON, or null for none: that it is partial, has vanished, left no files or has lost an input.
ALTER TABLE facts ADD COLUMN doubts TEXT;
CREATE INDEX facts_with_doubts ON facts (asset) WHERE doubts IS NOT NULL;

-- Null for a run that release 0.1.0 started.
ALTER TABLE runs ADD COLUMN definition INTEGER;
-- In Unix seconds: the instant that decided which windows were open when it was claimed.
ALTER TABLE runs ADD COLUMN began_as_of INTEGER;
-- The asset's name when it was claimed, if the asset was renamed while it ran.
ALTER TABLE runs ADD COLUMN claimed_as TEXT;

ALTER TABLE marks ADD COLUMN reason TEXT;

-- The end of a run takes fingerprints too, so each says by which method it was taken.
ALTER TABLE sightings ADD COLUMN method TEXT NOT NULL DEFAULT '';
UPDATE sightings SET method = COALESCE((SELECT method FROM scans WHERE scans.asset = sightings.asset), '');

-- The assets whose latest scan failed. Their statuses may no longer be true.
CREATE TABLE scan_failures (
    asset TEXT PRIMARY KEY,
    error TEXT NOT NULL,
    -- In Unix milliseconds: when the first of the failures in a row happened.
    since INTEGER NOT NULL
) STRICT;
