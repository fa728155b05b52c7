-- The tables of migrations/sqlite, where their columns are explained, and `leases`.

CREATE TABLE counters (
    revision BIGINT NOT NULL,
    last_run BIGINT NOT NULL,
    last_backfill BIGINT NOT NULL,
    project TEXT
);
INSERT INTO counters VALUES (0, 0, 0, NULL);

CREATE TABLE facts (
    asset TEXT COLLATE "C" NOT NULL,
    key TEXT COLLATE "C" NOT NULL,
    window_start BIGINT NOT NULL,
    window_end BIGINT NOT NULL,
    built BIGINT NOT NULL,
    began BIGINT NOT NULL,
    changed BIGINT NOT NULL,
    failed BIGINT NOT NULL,
    wiped BIGINT NOT NULL,
    marked_stale BIGINT NOT NULL,
    interrupted BIGINT NOT NULL,
    code_version BIGINT NOT NULL,
    data_version BIGINT NOT NULL,
    params BIGINT NOT NULL,
    blind_reads TEXT,
    revision BIGINT NOT NULL,
    PRIMARY KEY (asset, key, window_start, window_end)
);
CREATE INDEX facts_by_revision ON facts (revision);

CREATE TABLE backfills (
    id BIGINT PRIMARY KEY,
    state TEXT NOT NULL,
    origin TEXT NOT NULL,
    standing TEXT NOT NULL,
    digest TEXT NOT NULL,
    request_hash TEXT NOT NULL,
    idempotency_key TEXT UNIQUE,
    revision BIGINT NOT NULL
);
CREATE INDEX backfills_by_revision ON backfills (revision);
CREATE INDEX backfills_by_state ON backfills (state);

CREATE TABLE backfill_assets (
    backfill_id BIGINT NOT NULL REFERENCES backfills (id),
    asset TEXT COLLATE "C" NOT NULL,
    planned TEXT NOT NULL,
    code_version TEXT NOT NULL,
    lineage_version TEXT NOT NULL,
    usage TEXT NOT NULL,
    revision BIGINT NOT NULL,
    PRIMARY KEY (backfill_id, asset)
);
CREATE INDEX backfill_assets_by_asset ON backfill_assets (asset, backfill_id);

CREATE TABLE progress (
    revision BIGINT PRIMARY KEY,
    backfill_id BIGINT NOT NULL REFERENCES backfills (id),
    asset TEXT COLLATE "C" NOT NULL,
    entry TEXT NOT NULL
);
CREATE INDEX progress_by_backfill ON progress (backfill_id, revision);

CREATE TABLE runs (
    id BIGINT PRIMARY KEY,
    backfill_id BIGINT NOT NULL REFERENCES backfills (id),
    asset TEXT COLLATE "C" NOT NULL,
    key TEXT COLLATE "C" NOT NULL,
    window_start BIGINT NOT NULL,
    window_end BIGINT NOT NULL,
    first_key TEXT NOT NULL,
    last_key TEXT NOT NULL,
    partitions BIGINT NOT NULL,
    attempt BIGINT NOT NULL,
    state TEXT NOT NULL,
    code_version TEXT NOT NULL,
    worker_id BIGINT NOT NULL,
    remote TEXT,
    began BIGINT NOT NULL,
    started_at BIGINT NOT NULL,
    millis BIGINT,
    error TEXT,
    cost DOUBLE PRECISION
);
CREATE INDEX runs_by_backfill ON runs (backfill_id, id);
CREATE INDEX runs_running ON runs (id) WHERE state = 'running';

CREATE TABLE results (
    asset TEXT COLLATE "C" NOT NULL,
    key TEXT COLLATE "C" NOT NULL,
    window_start BIGINT NOT NULL,
    window_end BIGINT NOT NULL,
    revision BIGINT NOT NULL,
    run_id BIGINT NOT NULL,
    outcome TEXT NOT NULL,
    error TEXT,
    data_version TEXT,
    cost DOUBLE PRECISION,
    metadata TEXT,
    PRIMARY KEY (asset, key, window_start, window_end, revision)
);
CREATE INDEX results_failed ON results (run_id) WHERE outcome = 'failed';

CREATE TABLE logs (
    run_id BIGINT NOT NULL,
    position BIGINT NOT NULL,
    bytes BYTEA NOT NULL,
    PRIMARY KEY (run_id, position)
);

CREATE TABLE events (
    revision BIGINT PRIMARY KEY,
    created_at BIGINT NOT NULL,
    actor TEXT NOT NULL,
    via TEXT NOT NULL,
    address TEXT NOT NULL,
    action TEXT NOT NULL,
    backfill_id BIGINT,
    detail TEXT NOT NULL
);

CREATE TABLE marks (
    asset TEXT COLLATE "C" NOT NULL,
    key TEXT COLLATE "C" NOT NULL,
    window_start BIGINT NOT NULL,
    window_end BIGINT NOT NULL,
    revision BIGINT NOT NULL,
    calendar TEXT NOT NULL,
    mark TEXT NOT NULL,
    data_version TEXT,
    metadata TEXT,
    PRIMARY KEY (asset, key, window_start, revision)
);

CREATE TABLE workers (
    id BIGINT PRIMARY KEY,
    lease TEXT NOT NULL,
    host TEXT NOT NULL,
    pid BIGINT NOT NULL,
    slots BIGINT NOT NULL,
    only_backfill BIGINT,
    versions TEXT NOT NULL,
    misfits TEXT NOT NULL,
    started_at BIGINT NOT NULL
);

CREATE TABLE key_lists (
    asset TEXT COLLATE "C" PRIMARY KEY,
    command TEXT NOT NULL,
    keys TEXT NOT NULL,
    refreshed_at BIGINT,
    error TEXT,
    revision BIGINT NOT NULL
);

-- Apart from `workers`, so that a renewal needs no write lock.
CREATE TABLE leases (
    name TEXT PRIMARY KEY,
    expires_at TIMESTAMPTZ NOT NULL
);

CREATE TABLE tokens (
    hash TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    role TEXT NOT NULL,
    created_by TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    revoked_at BIGINT
);

CREATE TABLE sessions (
    hash TEXT PRIMARY KEY,
    token_hash TEXT NOT NULL,
    expires_at BIGINT NOT NULL
);

CREATE TABLE deliveries (
    event BIGINT NOT NULL,
    webhook TEXT NOT NULL,
    news TEXT NOT NULL,
    attempts BIGINT NOT NULL,
    due_at BIGINT NOT NULL,
    PRIMARY KEY (event, webhook)
);

CREATE TABLE scans (
    asset TEXT PRIMARY KEY,
    method TEXT NOT NULL
);

CREATE TABLE sightings (
    asset TEXT NOT NULL,
    key TEXT NOT NULL,
    window_start BIGINT NOT NULL,
    window_end BIGINT NOT NULL,
    fingerprint BIGINT NOT NULL,
    revision BIGINT NOT NULL,
    PRIMARY KEY (asset, key, window_start, window_end)
);
