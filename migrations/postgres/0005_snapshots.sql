-- The SQLite migration of the same name describes these tables.
CREATE TABLE snapshots (
    asset TEXT COLLATE "C" NOT NULL,
    position BIGINT NOT NULL,
    bytes BYTEA NOT NULL,
    PRIMARY KEY (asset, position)
);
-- A snapshot is mostly hashes, which do not compress.
ALTER TABLE snapshots ALTER bytes SET STORAGE EXTERNAL;

CREATE TABLE fact_ranges (
    asset TEXT COLLATE "C" NOT NULL,
    key TEXT COLLATE "C" NOT NULL,
    window_start BIGINT NOT NULL,
    window_end BIGINT NOT NULL,
    revision BIGINT NOT NULL,
    axis TEXT NOT NULL,
    line TEXT NOT NULL,
    PRIMARY KEY (asset, key, window_start, revision)
);
CREATE INDEX fact_ranges_by_revision ON fact_ranges (revision);

CREATE TABLE planned_work (
    backfill_id BIGINT NOT NULL REFERENCES backfills (id),
    asset TEXT COLLATE "C" NOT NULL,
    planned TEXT NOT NULL,
    PRIMARY KEY (backfill_id, asset)
);
INSERT INTO planned_work SELECT backfill_id, asset, planned FROM backfill_assets;
ALTER TABLE backfill_assets DROP COLUMN planned;
