-- A copy of one asset's facts and derived statuses, packed so that it opens at once. Any row may be deleted at any time.
CREATE TABLE snapshots (
    asset TEXT NOT NULL,
    -- A snapshot is cut into pieces, which are numbered from 0.
    position INTEGER NOT NULL,
    bytes BLOB NOT NULL,
    PRIMARY KEY (asset, position)
) STRICT;

-- One fact for every window of a calendar between two instants, as a mark of many partitions leaves it. A row of
-- `facts` always wins over a range, and a later range over an earlier one.
CREATE TABLE fact_ranges (
    asset TEXT NOT NULL,
    key TEXT NOT NULL,
    window_start INTEGER NOT NULL,
    window_end INTEGER NOT NULL,
    revision INTEGER NOT NULL,
    -- The hash, in `texts`, of the time axis whose windows it covers.
    axis TEXT NOT NULL,
    -- The row of `facts`, as one line of text.
    line TEXT NOT NULL,
    PRIMARY KEY (asset, key, window_start, revision)
) STRICT, WITHOUT ROWID;
CREATE INDEX fact_ranges_by_revision ON fact_ranges (revision);

-- What a backfill has planned for an asset can take megabytes. SQLite rewrites a whole row to change any of it, so that
-- is kept apart from the figures that each run changes.
CREATE TABLE planned_work (
    backfill_id INTEGER NOT NULL REFERENCES backfills (id),
    asset TEXT NOT NULL,
    -- JSON: the calendar, windows, batch and parameters as planned.
    planned TEXT NOT NULL,
    PRIMARY KEY (backfill_id, asset)
) STRICT;
INSERT INTO planned_work SELECT backfill_id, asset, planned FROM backfill_assets;
ALTER TABLE backfill_assets DROP COLUMN planned;
