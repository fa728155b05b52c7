SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public.asset_edits (
    asset text NOT NULL COLLATE pg_catalog."C",
    code bigint DEFAULT 0 NOT NULL,
    reads bigint DEFAULT 0 NOT NULL
);
CREATE TABLE public.awaiting_baseline (
    asset text NOT NULL
);
CREATE TABLE public.backfill_assets (
    backfill_id bigint NOT NULL,
    asset text NOT NULL COLLATE pg_catalog."C",
    code_version text NOT NULL,
    lineage_version text NOT NULL,
    usage text NOT NULL,
    revision bigint NOT NULL
);
CREATE TABLE public.backfills (
    id bigint NOT NULL,
    state text NOT NULL,
    origin text NOT NULL,
    standing text NOT NULL,
    digest text NOT NULL,
    request_hash text NOT NULL,
    idempotency_key text,
    revision bigint NOT NULL,
    drop_stage_at bigint
);
CREATE TABLE public.counters (
    revision bigint NOT NULL,
    last_run bigint NOT NULL,
    last_backfill bigint NOT NULL,
    project text,
    outline text,
    rewritten bigint DEFAULT 0 NOT NULL,
    earlier_outline text,
    outline_since bigint DEFAULT 0 NOT NULL,
    written_at bigint DEFAULT 0 NOT NULL
);
CREATE TABLE public.definitions (
    id bigint NOT NULL,
    asset text NOT NULL,
    definition text NOT NULL
);
CREATE TABLE public.deliveries (
    event bigint NOT NULL,
    webhook text NOT NULL,
    news text NOT NULL,
    attempts bigint NOT NULL,
    due_at bigint NOT NULL
);
CREATE TABLE public.events (
    revision bigint NOT NULL,
    created_at bigint NOT NULL,
    actor text NOT NULL,
    via text NOT NULL,
    address text NOT NULL,
    action text NOT NULL,
    backfill_id bigint,
    detail text NOT NULL
);
CREATE TABLE public.fact_ranges (
    asset text NOT NULL COLLATE pg_catalog."C",
    key text NOT NULL COLLATE pg_catalog."C",
    window_start bigint NOT NULL,
    window_end bigint NOT NULL,
    revision bigint NOT NULL,
    axis text NOT NULL,
    line text NOT NULL
);
CREATE TABLE public.facts (
    asset text NOT NULL COLLATE pg_catalog."C",
    key text NOT NULL COLLATE pg_catalog."C",
    window_start bigint NOT NULL,
    window_end bigint NOT NULL,
    built bigint NOT NULL,
    began bigint NOT NULL,
    changed bigint NOT NULL,
    failed bigint NOT NULL,
    wiped bigint NOT NULL,
    marked_stale bigint NOT NULL,
    interrupted bigint NOT NULL,
    code_version bigint NOT NULL,
    data_version bigint NOT NULL,
    params bigint NOT NULL,
    blind_reads text,
    revision bigint NOT NULL,
    doubts text
);
CREATE TABLE public.infill_migrations (
    version bigint NOT NULL
);
CREATE TABLE public.key_lists (
    asset text NOT NULL COLLATE pg_catalog."C",
    command text NOT NULL,
    keys text NOT NULL,
    refreshed_at bigint,
    error text,
    revision bigint NOT NULL
);
CREATE TABLE public.leases (
    name text NOT NULL,
    expires_at timestamp with time zone NOT NULL
);
CREATE TABLE public.logs (
    run_id bigint NOT NULL,
    "position" bigint NOT NULL,
    bytes bytea NOT NULL
);
CREATE TABLE public.marks (
    asset text NOT NULL COLLATE pg_catalog."C",
    key text NOT NULL COLLATE pg_catalog."C",
    window_start bigint NOT NULL,
    window_end bigint NOT NULL,
    revision bigint NOT NULL,
    calendar text NOT NULL,
    mark text NOT NULL,
    data_version text,
    metadata text,
    reason text
);
CREATE TABLE public.moments (
    revision bigint NOT NULL,
    reached_at bigint NOT NULL,
    passed_at bigint NOT NULL
);
CREATE TABLE public.outside_results (
    asset text NOT NULL COLLATE pg_catalog."C",
    key text NOT NULL COLLATE pg_catalog."C",
    window_start bigint NOT NULL,
    window_end bigint NOT NULL,
    revision bigint NOT NULL,
    calendar text NOT NULL,
    run_id bigint NOT NULL,
    "position" bigint NOT NULL,
    began_at bigint NOT NULL,
    ended_at bigint NOT NULL,
    outcome text NOT NULL,
    error text,
    data_version text,
    metadata text
);
CREATE TABLE public.outside_runs (
    id bigint NOT NULL,
    identity text NOT NULL,
    alias text,
    is_holding bigint NOT NULL,
    is_listed bigint NOT NULL,
    heard_at bigint NOT NULL,
    record text NOT NULL
);
CREATE TABLE public.planned_work (
    backfill_id bigint NOT NULL,
    asset text NOT NULL COLLATE pg_catalog."C",
    planned text NOT NULL
);
CREATE TABLE public.progress (
    revision bigint NOT NULL,
    backfill_id bigint NOT NULL,
    asset text NOT NULL COLLATE pg_catalog."C",
    entry text NOT NULL
);
CREATE TABLE public.pruned_imports (
    identity text NOT NULL
);
CREATE TABLE public.replaced_facts (
    backfill_id bigint NOT NULL,
    asset text NOT NULL COLLATE pg_catalog."C",
    key text NOT NULL COLLATE pg_catalog."C",
    window_start bigint NOT NULL,
    line text NOT NULL,
    was_stale bigint NOT NULL
);
CREATE TABLE public.results (
    asset text NOT NULL COLLATE pg_catalog."C",
    key text NOT NULL COLLATE pg_catalog."C",
    window_start bigint NOT NULL,
    window_end bigint NOT NULL,
    revision bigint NOT NULL,
    run_id bigint NOT NULL,
    outcome text NOT NULL,
    error text,
    data_version text,
    cost double precision,
    metadata text
);
CREATE TABLE public.runs (
    id bigint NOT NULL,
    backfill_id bigint NOT NULL,
    asset text NOT NULL COLLATE pg_catalog."C",
    key text NOT NULL COLLATE pg_catalog."C",
    window_start bigint NOT NULL,
    window_end bigint NOT NULL,
    first_key text NOT NULL,
    last_key text NOT NULL,
    partitions bigint NOT NULL,
    attempt bigint NOT NULL,
    state text NOT NULL,
    code_version text NOT NULL,
    worker_id bigint NOT NULL,
    remote text,
    began bigint NOT NULL,
    started_at bigint NOT NULL,
    millis bigint,
    error text,
    cost double precision,
    definition bigint,
    began_as_of bigint,
    claimed_as text
);
CREATE TABLE public.scan_failures (
    asset text NOT NULL,
    error text NOT NULL,
    since bigint NOT NULL
);
CREATE TABLE public.scans (
    asset text NOT NULL,
    method text NOT NULL,
    seen_until bigint
);
CREATE TABLE public.sessions (
    hash text NOT NULL,
    token_hash text NOT NULL,
    expires_at bigint NOT NULL
);
CREATE TABLE public.sightings (
    asset text NOT NULL,
    key text NOT NULL,
    window_start bigint NOT NULL,
    window_end bigint NOT NULL,
    fingerprint bigint NOT NULL,
    revision bigint NOT NULL,
    method text DEFAULT ''::text NOT NULL
);
CREATE TABLE public.snapshots (
    asset text NOT NULL COLLATE pg_catalog."C",
    "position" bigint NOT NULL,
    bytes bytea NOT NULL
);
ALTER TABLE ONLY public.snapshots ALTER COLUMN bytes SET STORAGE EXTERNAL;
CREATE TABLE public.staged_builds (
    backfill_id bigint NOT NULL,
    asset text NOT NULL COLLATE pg_catalog."C",
    key text NOT NULL COLLATE pg_catalog."C",
    window_start bigint NOT NULL,
    window_end bigint NOT NULL,
    run_id bigint NOT NULL,
    began bigint NOT NULL,
    build text NOT NULL,
    samples text
);
CREATE TABLE public.texts (
    hash text NOT NULL,
    content text NOT NULL
);
CREATE TABLE public.tokens (
    hash text NOT NULL,
    name text NOT NULL,
    role text NOT NULL,
    created_by text NOT NULL,
    created_at bigint NOT NULL,
    revoked_at bigint
);
CREATE TABLE public.unmatched_outputs (
    namespace text NOT NULL,
    name text NOT NULL,
    job text NOT NULL,
    reason text,
    fix text,
    heard_at bigint NOT NULL
);
CREATE TABLE public.workers (
    id bigint NOT NULL,
    lease text NOT NULL,
    host text NOT NULL,
    pid bigint NOT NULL,
    slots bigint NOT NULL,
    only_backfill bigint,
    versions text NOT NULL,
    misfits text NOT NULL,
    started_at bigint NOT NULL
);
INSERT INTO public.backfill_assets VALUES (1, 'orders', 'e02a41666d43', 'b9abf1f1273f00d8', '{"runs":5,"partitions":5,"millis":11,"costed_partitions":5,"cost":2.5}', 48);
INSERT INTO public.backfill_assets VALUES (2, 'orders', 'e02a41666d43', 'b9abf1f1273f00d8', '{"runs":0,"partitions":0,"millis":0,"costed_partitions":0,"cost":0.0}', 52);
INSERT INTO public.backfill_assets VALUES (2, 'report', '9719b12acc4f', '25ba141e1a7e06c4', '{"runs":1,"partitions":1,"millis":3,"costed_partitions":0,"cost":0.0}', 62);
INSERT INTO public.backfills VALUES (1, 'failed', '{"assets":["orders"],"partitions":"..2024-01-03","params":{},"only":null,"all":false,"upstream":false,"downstream":false,"ignore_upstream":false,"keep_downstream":false,"full_refresh":false,"reopen":false,"stage":false,"publish":false,"batch":null,"trial":null,"untried":[],"created_by":"ada","created_at":1798685103966}', '{"settings":{"concurrency":1,"newest_first":false,"priority":0,"rate":null,"max_failures":25,"budget":null,"hours":null,"name":null},"pause":null,"counts":{"total":6,"succeeded":5,"skipped":0,"failed":1,"blocked":0,"cancelled":0,"running":0,"pending":0},"spend":2.5,"in_trial":false,"failures_in_a_row":0,"last_started_at":1798685104049,"last_turn":40,"ended_at":1798685104057,"entries":1}', '4a2f4045220ab974', '86f063e3e55b5a22ccc06406a84a6bed', NULL, 48, NULL);
INSERT INTO public.backfills VALUES (2, 'running', '{"assets":["orders","report"],"partitions":"","params":{},"only":null,"all":false,"upstream":false,"downstream":false,"ignore_upstream":false,"keep_downstream":false,"full_refresh":false,"reopen":false,"stage":false,"publish":false,"batch":null,"trial":null,"untried":[],"created_by":"ada","created_at":1798685104142}', '{"settings":{"concurrency":1,"newest_first":false,"priority":0,"rate":null,"max_failures":25,"budget":null,"hours":null,"name":null},"pause":null,"counts":{"total":13,"succeeded":1,"skipped":0,"failed":0,"blocked":0,"cancelled":0,"running":1,"pending":11},"spend":0.0,"in_trial":false,"failures_in_a_row":0,"last_started_at":1798685104183,"last_turn":59,"ended_at":null,"entries":5}', '668b1833b449cff5', '29c4f97244696aeae806f1453b2fd9ca', NULL, 62, NULL);
INSERT INTO public.counters VALUES (62, 8, 2, 'fixture', '3778bbf6a0518b5935e37ff91296a3dd', 0, '6810f8785eb102559d593f2a63b559f3', 3, 1798685104183);
INSERT INTO public.definitions VALUES (5, 'raw', '{"version":"e3b0c44298fc","code":"04041a39e9767c77f7fc63538c94ad54","keyed_inputs":[]}');
INSERT INTO public.definitions VALUES (15, 'orders', '{"version":"e02a41666d43","code":"83b28bb8fb913ce35a81355cf0b3aa5c","keyed_inputs":[],"timed_inputs":[{"asset":"raw"}]}');
INSERT INTO public.definitions VALUES (54, 'report', '{"version":"9719b12acc4f","code":"90bfae2e5e1bfc3a263d9ed6eaad34f7","keyed_inputs":[{"asset":"orders","keys":"3b0d2b5bd09b1ed1d7d6ea14acca6c48"}],"timed_inputs":[{"asset":"orders"}]}');
INSERT INTO public.events VALUES (1, 1798685103813, 'infill', 'engine', '', 'keys', NULL, 'listed 2 keys of orders');
INSERT INTO public.events VALUES (6, 1798685103842, 'ada', 'cli', 'vm', 'scan', NULL, 'found 6 partitions of raw there already');
INSERT INTO public.events VALUES (9, 1798685103897, 'ada', 'cli', 'vm', 'token', NULL, 'created the operator token ada');
INSERT INTO public.events VALUES (11, 1798685103966, 'ada', 'cli', 'vm', 'launch', 1, 'launched 6 partitions of orders with -p ..2024-01-03 --concurrency 1');
INSERT INTO public.events VALUES (45, 1798685104057, 'infill', 'engine', '', 'end', 1, 'it failed');
INSERT INTO public.events VALUES (49, 1798685104142, 'ada', 'cli', 'vm', 'launch', 2, 'launched 13 partitions of orders, report with --concurrency 1');
INSERT INTO public.facts VALUES ('raw', '', 1704067200, 1704153600, 6, 6, 0, 0, 0, 0, 0, 5, 0, 0, NULL, 8, NULL);
INSERT INTO public.facts VALUES ('raw', '', 1704153600, 1704240000, 6, 6, 0, 0, 0, 0, 0, 5, 0, 0, NULL, 8, NULL);
INSERT INTO public.facts VALUES ('raw', '', 1704240000, 1704326400, 6, 6, 0, 0, 0, 0, 0, 5, 0, 0, NULL, 8, NULL);
INSERT INTO public.facts VALUES ('raw', '', 1704326400, 1704412800, 6, 6, 0, 0, 0, 0, 0, 5, 0, 0, NULL, 8, NULL);
INSERT INTO public.facts VALUES ('raw', '', 1704412800, 1704499200, 6, 6, 0, 0, 0, 0, 0, 5, 0, 0, NULL, 8, NULL);
INSERT INTO public.facts VALUES ('raw', '', 1704499200, 1704585600, 6, 6, 0, 0, 0, 0, 0, 5, 0, 0, NULL, 8, NULL);
INSERT INTO public.facts VALUES ('orders', 'north', 1704067200, 1704153600, 20, 16, 20, 0, 0, 0, 0, 15, -5199457184513219359, -2624627368297510053, NULL, 23, NULL);
INSERT INTO public.facts VALUES ('orders', 'south', 1704067200, 1704153600, 25, 21, 25, 0, 0, 0, 0, 15, -5199457184513219359, -2624627368297510053, NULL, 28, NULL);
INSERT INTO public.facts VALUES ('orders', 'north', 1704153600, 1704240000, 0, 0, 0, 29, 0, 0, 0, 0, 0, 0, NULL, 32, NULL);
INSERT INTO public.facts VALUES ('orders', 'south', 1704153600, 1704240000, 34, 30, 34, 0, 0, 0, 0, 15, -5199457184513219359, -2624627368297510053, NULL, 37, NULL);
INSERT INTO public.facts VALUES ('orders', 'north', 1704240000, 1704326400, 39, 35, 39, 0, 0, 0, 0, 15, -5199457184513219359, -2624627368297510053, NULL, 42, NULL);
INSERT INTO public.facts VALUES ('orders', 'south', 1704240000, 1704326400, 44, 40, 44, 0, 0, 0, 0, 15, -5199457184513219359, -2624627368297510053, NULL, 48, NULL);
INSERT INTO public.facts VALUES ('report', '', 1704067200, 1704153600, 58, 55, 58, 0, 0, 0, 0, 54, 0, -2039914840885289963, NULL, 62, NULL);
INSERT INTO public.infill_migrations VALUES (1);
INSERT INTO public.infill_migrations VALUES (2);
INSERT INTO public.infill_migrations VALUES (3);
INSERT INTO public.infill_migrations VALUES (4);
INSERT INTO public.infill_migrations VALUES (5);
INSERT INTO public.key_lists VALUES ('orders', 'f0ffb9fce3a85580f4cbe68d8796a478', '["north","south"]', 1798685103813, NULL, 1);
INSERT INTO public.leases VALUES ('7273-b70ed1244367b488', '2026-12-31 02:45:21.99837+00');
INSERT INTO public.leases VALUES ('7293-fefedd05d9bcb48f', '-infinity');
INSERT INTO public.logs VALUES (1, 0, '\x6275696c7420323032342d30312d30317c6e6f7274680a');
INSERT INTO public.logs VALUES (2, 0, '\x6275696c7420323032342d30312d30317c736f7574680a');
INSERT INTO public.logs VALUES (4, 0, '\x6275696c7420323032342d30312d30327c736f7574680a');
INSERT INTO public.logs VALUES (5, 0, '\x6275696c7420323032342d30312d30337c6e6f7274680a');
INSERT INTO public.logs VALUES (6, 0, '\x6275696c7420323032342d30312d30337c736f7574680a');
INSERT INTO public.marks VALUES ('raw', '', 1704067200, 1704585600, 6, 'day in UTC', 'materialized', NULL, NULL, NULL);
INSERT INTO public.moments VALUES (0, 1798685103745, 1798685103745);
INSERT INTO public.moments VALUES (18, 1798685103995, 1798685104008);
INSERT INTO public.planned_work VALUES (1, 'orders', '{"calendar":"day in UTC","has_keys":true,"partitions":[["north",1704067200,1704326400],["south",1704067200,1704326400]],"forced":[],"trial":[],"batch":1,"params":{"mode":"full"},"earlier_usage":{"runs":0,"partitions":0,"millis":0,"costed_partitions":0,"cost":0.0}}');
INSERT INTO public.planned_work VALUES (2, 'orders', '{"calendar":"day in UTC","has_keys":true,"partitions":[["north",1704153600,1704240000],["north",1704326400,1704585600],["south",1704326400,1704585600]],"forced":[],"trial":[],"batch":1,"params":{"mode":"full"},"earlier_usage":{"runs":5,"partitions":5,"millis":11,"costed_partitions":5,"cost":2.5}}');
INSERT INTO public.planned_work VALUES (2, 'report', '{"calendar":"day in UTC","has_keys":false,"partitions":[["",1704067200,1704585600]],"forced":[],"trial":[],"batch":1,"params":{},"earlier_usage":{"runs":0,"partitions":0,"millis":0,"costed_partitions":0,"cost":0.0}}');
INSERT INTO public.progress VALUES (48, 1, 'orders', '{"stages":{"succeeded":[["north",1704067200,1704153600],["north",1704240000,1704326400],["south",1704067200,1704326400]],"failed":[["north",1704153600,1704240000]]},"tries":[[["north",1704153600,1704240000],{"attempts":1,"failures":0,"losses":0,"failed_at":0,"delay_millis":0}]]}');
INSERT INTO public.progress VALUES (51, 2, 'orders', '{"stages":{"pending":[["north",1704153600,1704240000],["north",1704326400,1704585600],["south",1704326400,1704585600]]}}');
INSERT INTO public.progress VALUES (52, 2, 'report', '{"stages":{"pending":[["",1704067200,1704585600]]}}');
INSERT INTO public.progress VALUES (57, 2, 'report', '{"stages":{"running":[["",1704067200,1704153600]]}}');
INSERT INTO public.progress VALUES (61, 2, 'orders', '{"stages":{"running":[["north",1704153600,1704240000]]}}');
INSERT INTO public.progress VALUES (62, 2, 'report', '{"stages":{"succeeded":[["",1704067200,1704153600]]}}');
INSERT INTO public.results VALUES ('orders', 'north', 1704067200, 1704153600, 20, 1, 'materialized', NULL, 'v1', 0.5, '{"rows":24}');
INSERT INTO public.results VALUES ('orders', 'south', 1704067200, 1704153600, 25, 2, 'materialized', NULL, 'v1', 0.5, '{"rows":24}');
INSERT INTO public.results VALUES ('orders', 'north', 1704153600, 1704240000, 29, 3, 'failed', 'exit code 1', NULL, NULL, NULL);
INSERT INTO public.results VALUES ('orders', 'south', 1704153600, 1704240000, 34, 4, 'materialized', NULL, 'v1', 0.5, '{"rows":24}');
INSERT INTO public.results VALUES ('orders', 'north', 1704240000, 1704326400, 39, 5, 'materialized', NULL, 'v1', 0.5, '{"rows":24}');
INSERT INTO public.results VALUES ('orders', 'south', 1704240000, 1704326400, 44, 6, 'materialized', NULL, 'v1', 0.5, '{"rows":24}');
INSERT INTO public.results VALUES ('report', '', 1704067200, 1704153600, 58, 7, 'materialized', NULL, NULL, NULL, NULL);
INSERT INTO public.runs VALUES (1, 1, 'orders', 'north', 1704067200, 1704153600, '2024-01-01|north', '2024-01-01|north', 1, 1, 'succeeded', 'e02a41666d43', 14, NULL, 16, 1798685103995, 3, NULL, 0.5, 15, 1798685103, NULL);
INSERT INTO public.runs VALUES (2, 1, 'orders', 'south', 1704067200, 1704153600, '2024-01-01|south', '2024-01-01|south', 1, 1, 'succeeded', 'e02a41666d43', 14, NULL, 21, 1798685104008, 2, NULL, 0.5, 15, 1798685104, NULL);
INSERT INTO public.runs VALUES (3, 1, 'orders', 'north', 1704153600, 1704240000, '2024-01-02|north', '2024-01-02|north', 1, 1, 'failed', 'e02a41666d43', 14, NULL, 26, 1798685104021, 2, 'exit code 1', NULL, 15, 1798685104, NULL);
INSERT INTO public.runs VALUES (4, 1, 'orders', 'south', 1704153600, 1704240000, '2024-01-02|south', '2024-01-02|south', 1, 1, 'succeeded', 'e02a41666d43', 14, NULL, 30, 1798685104030, 2, NULL, 0.5, 15, 1798685104, NULL);
INSERT INTO public.runs VALUES (5, 1, 'orders', 'north', 1704240000, 1704326400, '2024-01-03|north', '2024-01-03|north', 1, 1, 'succeeded', 'e02a41666d43', 14, NULL, 35, 1798685104038, 2, NULL, 0.5, 15, 1798685104, NULL);
INSERT INTO public.runs VALUES (6, 1, 'orders', 'south', 1704240000, 1704326400, '2024-01-03|south', '2024-01-03|south', 1, 1, 'succeeded', 'e02a41666d43', 14, NULL, 40, 1798685104049, 2, NULL, 0.5, 15, 1798685104, NULL);
INSERT INTO public.runs VALUES (7, 2, 'report', '', 1704067200, 1704153600, '2024-01-01', '2024-01-01', 1, 1, 'succeeded', '9719b12acc4f', 53, NULL, 55, 1798685104171, 3, NULL, NULL, 54, 1798685104, NULL);
INSERT INTO public.runs VALUES (8, 2, 'orders', 'north', 1704153600, 1704240000, '2024-01-02|north', '2024-01-02|north', 1, 1, 'running', 'e02a41666d43', 53, NULL, 59, 1798685104183, NULL, NULL, NULL, 15, 1798685104, NULL);
INSERT INTO public.scans VALUES ('raw', 'e9d96e1b51b00ad3', NULL);
INSERT INTO public.sightings VALUES ('raw', '', 1704240000, 1704326400, 52175874488790841, 7, 'e9d96e1b51b00ad3');
INSERT INTO public.sightings VALUES ('raw', '', 1704326400, 1704412800, 52175874488790841, 7, 'e9d96e1b51b00ad3');
INSERT INTO public.sightings VALUES ('raw', '', 1704412800, 1704499200, 52175874488790841, 7, 'e9d96e1b51b00ad3');
INSERT INTO public.sightings VALUES ('raw', '', 1704153600, 1704240000, 52175874488790841, 7, 'e9d96e1b51b00ad3');
INSERT INTO public.sightings VALUES ('raw', '', 1704067200, 1704153600, 52175874488790841, 7, 'e9d96e1b51b00ad3');
INSERT INTO public.sightings VALUES ('raw', '', 1704499200, 1704585600, 52175874488790841, 7, 'e9d96e1b51b00ad3');
INSERT INTO public.texts VALUES ('af5570f5a1810b7af78caf4bc70a660f', '');
INSERT INTO public.texts VALUES ('3b0d2b5bd09b1ed1d7d6ea14acca6c48', 'north
south');
INSERT INTO public.texts VALUES ('3778bbf6a0518b5935e37ff91296a3dd', '{"assets":{"orders":{"was":[],"version":"e02a41666d43","legacy":{"version":"e02a41666d43","settings":"e3b0c44298fc"},"final_after_seconds":null,"time":{"calendar":"day in UTC","start":1704067200,"end":1704585600,"end_offset":0},"keys":"3b0d2b5bd09b1ed1d7d6ea14acca6c48","inputs":[{"asset":"raw","offsets":{"first":0,"last":0},"all_keys":false}]},"raw":{"was":[],"version":"e3b0c44298fc","legacy":{"version":"e3b0c44298fc","settings":"e3b0c44298fc"},"final_after_seconds":null,"time":{"calendar":"day in UTC","start":1704067200,"end":1704585600,"end_offset":0},"keys":null,"inputs":[]},"report":{"was":[],"version":"9719b12acc4f","legacy":{"version":"9719b12acc4f","settings":"e3b0c44298fc"},"final_after_seconds":null,"time":{"calendar":"day in UTC","start":1704067200,"end":1704585600,"end_offset":0},"keys":null,"inputs":[{"asset":"orders","offsets":{"first":0,"last":0},"all_keys":false}]}}}');
INSERT INTO public.texts VALUES ('04041a39e9767c77f7fc63538c94ad54', '[]');
INSERT INTO public.texts VALUES ('cb348ca2057f0838e966b6cd151261f0', 'echo "start orders $INFILL_PARTITION" >> ledger
while [ -e hold ]; do sleep 0.05; done
[ ! -e fail ] || [ "$INFILL_PARTITION" != ''2024-01-02|north'' ] || exit 1
echo "built $INFILL_PARTITION"
echo ''{"cost": 0.5, "data_version": "v1", "metadata": {"rows": 24}}'' >> "$INFILL_OUTPUT"
');
INSERT INTO public.texts VALUES ('83b28bb8fb913ce35a81355cf0b3aa5c', '[{"meaning":"cb348ca2057f0838e966b6cd151261f0","path":"command","section":"","text":"cb348ca2057f0838e966b6cd151261f0"}]');
INSERT INTO public.texts VALUES ('770ea79ed943abb91986c0a13d4c2d96', 'true');
INSERT INTO public.texts VALUES ('90bfae2e5e1bfc3a263d9ed6eaad34f7', '[{"meaning":"770ea79ed943abb91986c0a13d4c2d96","path":"command","section":"","text":"770ea79ed943abb91986c0a13d4c2d96"}]');
INSERT INTO public.tokens VALUES ('36ab88fdf8a5ceeb7795647a5a294d1ae2279ab99e76f9a4cb951b3e9cab3dd1', 'ada', 'operator', 'ada', 1798685103897, NULL);
INSERT INTO public.workers VALUES (53, '7293-fefedd05d9bcb48f', 'vm', 7293, 4294967295, 2, '{"orders":"b9abf1f1273f00d8","report":"25ba141e1a7e06c4"}', '[]', 1798685104171);
ALTER TABLE ONLY public.asset_edits
    ADD CONSTRAINT asset_edits_pkey PRIMARY KEY (asset);
ALTER TABLE ONLY public.awaiting_baseline
    ADD CONSTRAINT awaiting_baseline_pkey PRIMARY KEY (asset);
ALTER TABLE ONLY public.backfill_assets
    ADD CONSTRAINT backfill_assets_pkey PRIMARY KEY (backfill_id, asset);
ALTER TABLE ONLY public.backfills
    ADD CONSTRAINT backfills_idempotency_key_key UNIQUE (idempotency_key);
ALTER TABLE ONLY public.backfills
    ADD CONSTRAINT backfills_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.definitions
    ADD CONSTRAINT definitions_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.deliveries
    ADD CONSTRAINT deliveries_pkey PRIMARY KEY (event, webhook);
ALTER TABLE ONLY public.events
    ADD CONSTRAINT events_pkey PRIMARY KEY (revision);
ALTER TABLE ONLY public.fact_ranges
    ADD CONSTRAINT fact_ranges_pkey PRIMARY KEY (asset, key, window_start, revision);
ALTER TABLE ONLY public.facts
    ADD CONSTRAINT facts_pkey PRIMARY KEY (asset, key, window_start, window_end);
ALTER TABLE ONLY public.infill_migrations
    ADD CONSTRAINT infill_migrations_pkey PRIMARY KEY (version);
ALTER TABLE ONLY public.key_lists
    ADD CONSTRAINT key_lists_pkey PRIMARY KEY (asset);
ALTER TABLE ONLY public.leases
    ADD CONSTRAINT leases_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.logs
    ADD CONSTRAINT logs_pkey PRIMARY KEY (run_id, "position");
ALTER TABLE ONLY public.marks
    ADD CONSTRAINT marks_pkey PRIMARY KEY (asset, key, window_start, revision);
ALTER TABLE ONLY public.moments
    ADD CONSTRAINT moments_pkey PRIMARY KEY (revision);
ALTER TABLE ONLY public.outside_results
    ADD CONSTRAINT outside_results_pkey PRIMARY KEY (asset, key, window_start, revision);
ALTER TABLE ONLY public.outside_runs
    ADD CONSTRAINT outside_runs_identity_key UNIQUE (identity);
ALTER TABLE ONLY public.outside_runs
    ADD CONSTRAINT outside_runs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.planned_work
    ADD CONSTRAINT planned_work_pkey PRIMARY KEY (backfill_id, asset);
ALTER TABLE ONLY public.progress
    ADD CONSTRAINT progress_pkey PRIMARY KEY (revision);
ALTER TABLE ONLY public.pruned_imports
    ADD CONSTRAINT pruned_imports_pkey PRIMARY KEY (identity);
ALTER TABLE ONLY public.replaced_facts
    ADD CONSTRAINT replaced_facts_pkey PRIMARY KEY (backfill_id, asset, key, window_start);
ALTER TABLE ONLY public.results
    ADD CONSTRAINT results_pkey PRIMARY KEY (asset, key, window_start, window_end, revision);
ALTER TABLE ONLY public.runs
    ADD CONSTRAINT runs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.scan_failures
    ADD CONSTRAINT scan_failures_pkey PRIMARY KEY (asset);
ALTER TABLE ONLY public.scans
    ADD CONSTRAINT scans_pkey PRIMARY KEY (asset);
ALTER TABLE ONLY public.sessions
    ADD CONSTRAINT sessions_pkey PRIMARY KEY (hash);
ALTER TABLE ONLY public.sightings
    ADD CONSTRAINT sightings_pkey PRIMARY KEY (asset, key, window_start, window_end);
ALTER TABLE ONLY public.snapshots
    ADD CONSTRAINT snapshots_pkey PRIMARY KEY (asset, "position");
ALTER TABLE ONLY public.staged_builds
    ADD CONSTRAINT staged_builds_pkey PRIMARY KEY (backfill_id, asset, key, window_start);
ALTER TABLE ONLY public.texts
    ADD CONSTRAINT texts_pkey PRIMARY KEY (hash);
ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_pkey PRIMARY KEY (hash);
ALTER TABLE ONLY public.unmatched_outputs
    ADD CONSTRAINT unmatched_outputs_pkey PRIMARY KEY (namespace, name);
ALTER TABLE ONLY public.workers
    ADD CONSTRAINT workers_pkey PRIMARY KEY (id);
CREATE INDEX backfill_assets_by_asset ON public.backfill_assets USING btree (asset, backfill_id);
CREATE INDEX backfills_by_drop_stage_at ON public.backfills USING btree (drop_stage_at) WHERE (drop_stage_at IS NOT NULL);
CREATE INDEX backfills_by_revision ON public.backfills USING btree (revision);
CREATE INDEX backfills_by_state ON public.backfills USING btree (state);
CREATE INDEX definitions_by_asset ON public.definitions USING btree (asset);
CREATE INDEX fact_ranges_by_revision ON public.fact_ranges USING btree (revision);
CREATE INDEX facts_by_revision ON public.facts USING btree (revision);
CREATE INDEX facts_with_doubts ON public.facts USING btree (asset) WHERE (doubts IS NOT NULL);
CREATE INDEX moments_by_passed_at ON public.moments USING btree (passed_at, revision);
CREATE INDEX moments_by_reached_at ON public.moments USING btree (reached_at, revision);
CREATE INDEX outside_results_by_run ON public.outside_results USING btree (run_id);
CREATE INDEX outside_runs_by_alias ON public.outside_runs USING btree (alias) WHERE (alias IS NOT NULL);
CREATE INDEX outside_runs_holding ON public.outside_runs USING btree (id) WHERE (is_holding = 1);
CREATE INDEX outside_runs_listed ON public.outside_runs USING btree (id) WHERE (is_listed = 1);
CREATE INDEX progress_by_backfill ON public.progress USING btree (backfill_id, revision);
CREATE INDEX results_failed ON public.results USING btree (run_id) WHERE (outcome = 'failed'::text);
CREATE INDEX results_failed_in_stage ON public.results USING btree (run_id) WHERE (outcome = 'failed in a stage'::text);
CREATE INDEX runs_by_backfill ON public.runs USING btree (backfill_id, id);
CREATE INDEX runs_running ON public.runs USING btree (id) WHERE (state = 'running'::text);
ALTER TABLE ONLY public.backfill_assets
    ADD CONSTRAINT backfill_assets_backfill_id_fkey FOREIGN KEY (backfill_id) REFERENCES public.backfills(id);
ALTER TABLE ONLY public.planned_work
    ADD CONSTRAINT planned_work_backfill_id_fkey FOREIGN KEY (backfill_id) REFERENCES public.backfills(id);
ALTER TABLE ONLY public.progress
    ADD CONSTRAINT progress_backfill_id_fkey FOREIGN KEY (backfill_id) REFERENCES public.backfills(id);
ALTER TABLE ONLY public.runs
    ADD CONSTRAINT runs_backfill_id_fkey FOREIGN KEY (backfill_id) REFERENCES public.backfills(id);
