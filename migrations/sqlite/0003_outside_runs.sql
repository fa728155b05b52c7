-- The database's clock at the last write.
ALTER TABLE counters ADD COLUMN written_at INTEGER NOT NULL DEFAULT 0;
UPDATE counters SET written_at = CAST(unixepoch('subsec') * 1000 AS INTEGER);

-- Places a reported time among the revisions. There is a row for each second in which the store was
-- written, and any of them may be removed.
CREATE TABLE moments (
    revision INTEGER PRIMARY KEY,
    -- Every revision up to this one had been recorded by then.
    reached_at INTEGER NOT NULL,
    -- No later one was recorded before then.
    passed_at INTEGER NOT NULL
) STRICT;
CREATE INDEX moments_by_reached_at ON moments (reached_at, revision);
CREATE INDEX moments_by_passed_at ON moments (passed_at, revision);
INSERT INTO moments SELECT revision, created_at, created_at FROM events;
INSERT INTO moments SELECT revision, written_at, written_at FROM counters WHERE true ON CONFLICT DO NOTHING;

-- From here on this is a revision too. That of the row is the latest that it can have been.
UPDATE facts SET interrupted = revision WHERE interrupted <> 0;

-- The revisions at which an asset's code, and the keys or calendars of its inputs, were last edited.
CREATE TABLE asset_edits (
    asset TEXT PRIMARY KEY,
    code INTEGER NOT NULL DEFAULT 0,
    reads INTEGER NOT NULL DEFAULT 0
) STRICT;

-- Jobs that infill did not start. Their ids are from the same count as those of `runs`, and their
-- output is in `logs`.
CREATE TABLE outside_runs (
    id INTEGER PRIMARY KEY,
    identity TEXT NOT NULL UNIQUE,
    alias TEXT,
    -- 1 while it is open and holds partitions.
    is_holding INTEGER NOT NULL,
    -- 0 if it has touched no asset, as most of what OpenLineage reports has not.
    is_listed INTEGER NOT NULL,
    heard_at INTEGER NOT NULL,
    -- JSON: all that is known of it.
    record TEXT NOT NULL
) STRICT;
CREATE INDEX outside_runs_by_alias ON outside_runs (alias) WHERE alias IS NOT NULL;
CREATE INDEX outside_runs_holding ON outside_runs (id) WHERE is_holding = 1;
CREATE INDEX outside_runs_listed ON outside_runs (id) WHERE is_listed = 1;

-- As in `marks`, a row is one window, however many partitions that covers.
CREATE TABLE outside_results (
    asset TEXT NOT NULL,
    key TEXT NOT NULL,
    window_start INTEGER NOT NULL,
    window_end INTEGER NOT NULL,
    revision INTEGER NOT NULL,
    calendar TEXT NOT NULL,
    run_id INTEGER NOT NULL,
    -- A history shows it after the entries up to this revision.
    position INTEGER NOT NULL,
    began_at INTEGER NOT NULL,
    ended_at INTEGER NOT NULL,
    -- materialized, empty, changed, failed or interrupted
    outcome TEXT NOT NULL,
    error TEXT,
    data_version TEXT,
    metadata TEXT,
    PRIMARY KEY (asset, key, window_start, revision)
) STRICT, WITHOUT ROWID;
CREATE INDEX outside_results_by_run ON outside_results (run_id);

-- The outputs in OpenLineage events that matched no asset, or no whole partition.
CREATE TABLE unmatched_outputs (
    namespace TEXT NOT NULL,
    name TEXT NOT NULL,
    job TEXT NOT NULL,
    -- Null if it matched no asset.
    reason TEXT,
    fix TEXT,
    heard_at INTEGER NOT NULL,
    PRIMARY KEY (namespace, name)
) STRICT;

-- For a scan of DAG runs: by Airflow's clock, the latest start or end that it has seen.
ALTER TABLE scans ADD COLUMN seen_until INTEGER;

-- The calls of dbt that `gc` has removed from `outside_runs`, so that importing one again still changes nothing.
CREATE TABLE pruned_imports (identity TEXT PRIMARY KEY) STRICT, WITHOUT ROWID;
