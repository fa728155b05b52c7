-- The changes of migrations/sqlite, where they are explained.

ALTER TABLE counters ADD COLUMN written_at BIGINT NOT NULL DEFAULT 0;
UPDATE counters SET written_at = (extract(epoch FROM clock_timestamp()) * 1000)::bigint;

CREATE TABLE moments (
    revision BIGINT PRIMARY KEY,
    reached_at BIGINT NOT NULL,
    passed_at BIGINT NOT NULL
);
CREATE INDEX moments_by_reached_at ON moments (reached_at, revision);
CREATE INDEX moments_by_passed_at ON moments (passed_at, revision);
INSERT INTO moments SELECT revision, created_at, created_at FROM events;
INSERT INTO moments SELECT revision, written_at, written_at FROM counters WHERE true ON CONFLICT DO NOTHING;

UPDATE facts SET interrupted = revision WHERE interrupted <> 0;

CREATE TABLE asset_edits (
    asset TEXT COLLATE "C" PRIMARY KEY,
    code BIGINT NOT NULL DEFAULT 0,
    reads BIGINT NOT NULL DEFAULT 0
);

CREATE TABLE outside_runs (
    id BIGINT PRIMARY KEY,
    identity TEXT NOT NULL UNIQUE,
    alias TEXT,
    is_holding BIGINT NOT NULL,
    is_listed BIGINT NOT NULL,
    heard_at BIGINT NOT NULL,
    record TEXT NOT NULL
);
CREATE INDEX outside_runs_by_alias ON outside_runs (alias) WHERE alias IS NOT NULL;
CREATE INDEX outside_runs_holding ON outside_runs (id) WHERE is_holding = 1;
CREATE INDEX outside_runs_listed ON outside_runs (id) WHERE is_listed = 1;

CREATE TABLE outside_results (
    asset TEXT COLLATE "C" NOT NULL,
    key TEXT COLLATE "C" NOT NULL,
    window_start BIGINT NOT NULL,
    window_end BIGINT NOT NULL,
    revision BIGINT NOT NULL,
    calendar TEXT NOT NULL,
    run_id BIGINT NOT NULL,
    position BIGINT NOT NULL,
    began_at BIGINT NOT NULL,
    ended_at BIGINT NOT NULL,
    outcome TEXT NOT NULL,
    error TEXT,
    data_version TEXT,
    metadata TEXT,
    PRIMARY KEY (asset, key, window_start, revision)
);
CREATE INDEX outside_results_by_run ON outside_results (run_id);

CREATE TABLE unmatched_outputs (
    namespace TEXT NOT NULL,
    name TEXT NOT NULL,
    job TEXT NOT NULL,
    reason TEXT,
    fix TEXT,
    heard_at BIGINT NOT NULL,
    PRIMARY KEY (namespace, name)
);

ALTER TABLE scans ADD COLUMN seen_until BIGINT;

CREATE TABLE pruned_imports (identity TEXT PRIMARY KEY);
