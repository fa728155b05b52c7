-- Windows are Unix seconds, [0, 0) without a time axis. Columns named *_at are Unix
-- milliseconds. A missing key axis is the empty key.

CREATE TABLE counters (
    -- Orders every write. "After" always means a higher revision, never a later clock.
    revision INTEGER NOT NULL,
    last_run INTEGER NOT NULL,
    last_backfill INTEGER NOT NULL,
    -- The name of the project that the store belongs to, once one with a name has used it.
    project TEXT
) STRICT;
INSERT INTO counters VALUES (0, 0, 0, NULL);

-- What is true of each partition now. Statuses are derived from this and never stored.
CREATE TABLE facts (
    asset TEXT NOT NULL,
    key TEXT NOT NULL,
    window_start INTEGER NOT NULL,
    window_end INTEGER NOT NULL,
    -- Revisions, 0 for never.
    built INTEGER NOT NULL,
    began INTEGER NOT NULL,
    changed INTEGER NOT NULL,
    failed INTEGER NOT NULL,
    wiped INTEGER NOT NULL,
    marked_stale INTEGER NOT NULL,
    -- 1 if an attempt since its last build was cancelled or lost.
    interrupted INTEGER NOT NULL,
    -- Hashes, 0 for unknown. The texts are in the history.
    code_version INTEGER NOT NULL,
    data_version INTEGER NOT NULL,
    params INTEGER NOT NULL,
    blind_reads TEXT,
    revision INTEGER NOT NULL,
    PRIMARY KEY (asset, key, window_start, window_end)
) STRICT, WITHOUT ROWID;
CREATE INDEX facts_by_revision ON facts (revision);

CREATE TABLE backfills (
    id INTEGER PRIMARY KEY,
    state TEXT NOT NULL,
    -- JSON: what was launched, which never changes.
    origin TEXT NOT NULL,
    -- JSON: settings, counts, spend and why it is paused.
    standing TEXT NOT NULL,
    digest TEXT NOT NULL,
    request_hash TEXT NOT NULL,
    idempotency_key TEXT UNIQUE,
    revision INTEGER NOT NULL
) STRICT;
CREATE INDEX backfills_by_revision ON backfills (revision);
CREATE INDEX backfills_by_state ON backfills (state);

CREATE TABLE backfill_assets (
    backfill_id INTEGER NOT NULL REFERENCES backfills (id),
    asset TEXT NOT NULL,
    -- JSON: the calendar, windows, batch and parameters as planned.
    planned TEXT NOT NULL,
    code_version TEXT NOT NULL,
    -- A hash of that and of the versions of all its inputs, which a worker's must equal.
    lineage_version TEXT NOT NULL,
    -- JSON: the time and cost of its runs so far.
    usage TEXT NOT NULL,
    revision INTEGER NOT NULL,
    PRIMARY KEY (backfill_id, asset)
) STRICT;
CREATE INDEX backfill_assets_by_asset ON backfill_assets (asset, backfill_id);

-- Replayed in order, these give each partition's place in its backfill. Every entry assigns
-- rather than adds, so a backfill's entries can be replaced by a summary at any time.
CREATE TABLE progress (
    revision INTEGER PRIMARY KEY,
    backfill_id INTEGER NOT NULL REFERENCES backfills (id),
    asset TEXT NOT NULL,
    entry TEXT NOT NULL
) STRICT;
CREATE INDEX progress_by_backfill ON progress (backfill_id);

CREATE TABLE runs (
    id INTEGER PRIMARY KEY,
    backfill_id INTEGER NOT NULL REFERENCES backfills (id),
    asset TEXT NOT NULL,
    key TEXT NOT NULL,
    window_start INTEGER NOT NULL,
    window_end INTEGER NOT NULL,
    first_key TEXT NOT NULL,
    last_key TEXT NOT NULL,
    partitions INTEGER NOT NULL,
    attempt INTEGER NOT NULL,
    state TEXT NOT NULL,
    code_version TEXT NOT NULL,
    -- 0 while a remote run waits for a new worker.
    worker_id INTEGER NOT NULL,
    -- Null if it dies with its worker. Otherwise 'web:', or its Job's namespace, empty for the default.
    remote TEXT,
    began INTEGER NOT NULL,
    started_at INTEGER NOT NULL,
    millis INTEGER,
    error TEXT,
    cost REAL
) STRICT;
CREATE INDEX runs_by_backfill ON runs (backfill_id, id);
CREATE INDEX runs_running ON runs (id) WHERE state = 'running';

-- One row for each partition of each ended run.
CREATE TABLE results (
    asset TEXT NOT NULL,
    key TEXT NOT NULL,
    window_start INTEGER NOT NULL,
    window_end INTEGER NOT NULL,
    revision INTEGER NOT NULL,
    run_id INTEGER NOT NULL,
    -- materialized, failed or interrupted
    outcome TEXT NOT NULL,
    error TEXT,
    data_version TEXT,
    cost REAL,
    metadata TEXT,
    PRIMARY KEY (asset, key, window_start, window_end, revision)
) STRICT, WITHOUT ROWID;
CREATE INDEX results_failed ON results (run_id) WHERE outcome = 'failed';

CREATE TABLE logs (
    run_id INTEGER NOT NULL,
    -- Where the chunk starts in all that the run printed; a gap is output that was dropped.
    position INTEGER NOT NULL,
    bytes BLOB NOT NULL,
    PRIMARY KEY (run_id, position)
) STRICT;

-- Who did what.
CREATE TABLE events (
    revision INTEGER PRIMARY KEY,
    created_at INTEGER NOT NULL,
    actor TEXT NOT NULL,
    via TEXT NOT NULL,
    address TEXT NOT NULL,
    action TEXT NOT NULL,
    backfill_id INTEGER,
    detail TEXT NOT NULL
) STRICT;

-- The windows that a mark covered. Its author is the event with the same revision.
CREATE TABLE marks (
    asset TEXT NOT NULL,
    key TEXT NOT NULL,
    window_start INTEGER NOT NULL,
    window_end INTEGER NOT NULL,
    revision INTEGER NOT NULL,
    calendar TEXT NOT NULL,
    mark TEXT NOT NULL,
    data_version TEXT,
    metadata TEXT,
    PRIMARY KEY (asset, key, window_start, revision)
) STRICT, WITHOUT ROWID;

-- A row is a lease: the worker's results count only while it is here.
CREATE TABLE workers (
    id INTEGER PRIMARY KEY,
    lease TEXT NOT NULL,
    host TEXT NOT NULL,
    pid INTEGER NOT NULL,
    slots INTEGER NOT NULL,
    only_backfill INTEGER,
    -- JSON: the lineage version of each asset that it takes.
    versions TEXT NOT NULL,
    -- JSON: the open backfills that do not fit its configuration.
    misfits TEXT NOT NULL,
    started_at INTEGER NOT NULL
) STRICT;

-- What each asset's keys_from printed when it last succeeded.
CREATE TABLE key_lists (
    asset TEXT PRIMARY KEY,
    command TEXT NOT NULL,
    keys TEXT NOT NULL,
    refreshed_at INTEGER,
    error TEXT,
    revision INTEGER NOT NULL
) STRICT;

-- A revoked one stays, so that revoking the last does not open the server to all.
CREATE TABLE tokens (
    -- SHA-256. The token itself is shown once, and kept nowhere.
    hash TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    role TEXT NOT NULL,
    created_by TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    revoked_at INTEGER
) STRICT;

-- Browsers that have signed in, by the hash of their cookie.
CREATE TABLE sessions (
    hash TEXT PRIMARY KEY,
    token_hash TEXT NOT NULL,
    expires_at INTEGER NOT NULL
) STRICT;

-- What webhooks are still owed. Each is written in the transaction of its event.
CREATE TABLE deliveries (
    event INTEGER NOT NULL,
    -- Its name, since its URL may be a secret.
    webhook TEXT NOT NULL,
    news TEXT NOT NULL,
    attempts INTEGER NOT NULL,
    due_at INTEGER NOT NULL,
    PRIMARY KEY (event, webhook)
) STRICT;

-- How each asset was last scanned. Fingerprints taken in another way cannot be compared.
CREATE TABLE scans (
    asset TEXT PRIMARY KEY,
    method TEXT NOT NULL
) STRICT;

CREATE TABLE sightings (
    asset TEXT NOT NULL,
    key TEXT NOT NULL,
    window_start INTEGER NOT NULL,
    window_end INTEGER NOT NULL,
    fingerprint INTEGER NOT NULL,
    revision INTEGER NOT NULL,
    PRIMARY KEY (asset, key, window_start, window_end)
) STRICT, WITHOUT ROWID;
