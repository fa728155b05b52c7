-- The changes of migrations/sqlite, where they are explained.

CREATE TABLE staged_builds (
    backfill_id BIGINT NOT NULL,
    asset TEXT COLLATE "C" NOT NULL,
    key TEXT COLLATE "C" NOT NULL,
    window_start BIGINT NOT NULL,
    window_end BIGINT NOT NULL,
    run_id BIGINT NOT NULL,
    began BIGINT NOT NULL,
    build TEXT NOT NULL,
    samples TEXT,
    PRIMARY KEY (backfill_id, asset, key, window_start)
);

CREATE TABLE replaced_facts (
    backfill_id BIGINT NOT NULL,
    asset TEXT COLLATE "C" NOT NULL,
    key TEXT COLLATE "C" NOT NULL,
    window_start BIGINT NOT NULL,
    line TEXT NOT NULL,
    was_stale BIGINT NOT NULL,
    PRIMARY KEY (backfill_id, asset, key, window_start)
);

ALTER TABLE backfills ADD COLUMN drop_stage_at BIGINT;
CREATE INDEX backfills_by_drop_stage_at ON backfills (drop_stage_at) WHERE drop_stage_at IS NOT NULL;

CREATE INDEX results_failed_in_stage ON results (run_id) WHERE outcome = 'failed in a stage';
