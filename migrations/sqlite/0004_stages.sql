-- The last successful staged run of each partition of a backfill that builds aside.
CREATE TABLE staged_builds (
    backfill_id INTEGER NOT NULL,
    asset TEXT NOT NULL,
    key TEXT NOT NULL,
    window_start INTEGER NOT NULL,
    window_end INTEGER NOT NULL,
    run_id INTEGER NOT NULL,
    began INTEGER NOT NULL,
    -- JSON: the build, and how its data differs from the live data.
    build TEXT NOT NULL,
    -- JSON: some of the rows that differ. It is null once the stage has been dropped.
    samples TEXT,
    PRIMARY KEY (backfill_id, asset, key, window_start)
) STRICT;

-- What was known of each partition before it was published, for as long as that can be undone.
CREATE TABLE replaced_facts (
    backfill_id INTEGER NOT NULL,
    asset TEXT NOT NULL,
    key TEXT NOT NULL,
    window_start INTEGER NOT NULL,
    -- The row of `facts`, as one line of text.
    line TEXT NOT NULL,
    was_stale INTEGER NOT NULL,
    PRIMARY KEY (backfill_id, asset, key, window_start)
) STRICT;

-- When the data of its stage is to be dropped. It is null if there is none, and while the backfill is open.
ALTER TABLE backfills ADD COLUMN drop_stage_at INTEGER;
CREATE INDEX backfills_by_drop_stage_at ON backfills (drop_stage_at) WHERE drop_stage_at IS NOT NULL;

CREATE INDEX results_failed_in_stage ON results (run_id) WHERE outcome = 'failed in a stage';
