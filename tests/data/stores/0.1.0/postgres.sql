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
CREATE TABLE public.backfill_assets (
    backfill_id bigint NOT NULL,
    asset text NOT NULL COLLATE pg_catalog."C",
    planned text NOT NULL,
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
    revision bigint NOT NULL
);
CREATE TABLE public.counters (
    revision bigint NOT NULL,
    last_run bigint NOT NULL,
    last_backfill bigint NOT NULL,
    project text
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
    revision bigint NOT NULL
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
    metadata text
);
CREATE TABLE public.progress (
    revision bigint NOT NULL,
    backfill_id bigint NOT NULL,
    asset text NOT NULL COLLATE pg_catalog."C",
    entry text NOT NULL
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
    cost double precision
);
CREATE TABLE public.scans (
    asset text NOT NULL,
    method text NOT NULL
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
    revision bigint NOT NULL
);
CREATE TABLE public.tokens (
    hash text NOT NULL,
    name text NOT NULL,
    role text NOT NULL,
    created_by text NOT NULL,
    created_at bigint NOT NULL,
    revoked_at bigint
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
INSERT INTO public.backfill_assets VALUES (1, 'orders', '{"calendar":"day in UTC","has_keys":true,"partitions":[["north",1704067200,1704326400],["south",1704067200,1704326400]],"forced":[],"trial":[],"batch":1,"params":{"mode":"full"},"earlier_usage":{"runs":0,"partitions":0,"millis":0,"costed_partitions":0,"cost":0.0}}', 'e02a41666d43', 'b9abf1f1273f00d8', '{"runs":5,"partitions":5,"millis":10,"costed_partitions":5,"cost":2.5}', 44);
INSERT INTO public.backfill_assets VALUES (2, 'orders', '{"calendar":"day in UTC","has_keys":true,"partitions":[["north",1704153600,1704240000],["north",1704326400,1704585600],["south",1704326400,1704585600]],"forced":[],"trial":[],"batch":1,"params":{"mode":"full"},"earlier_usage":{"runs":5,"partitions":5,"millis":10,"costed_partitions":5,"cost":2.5}}', 'e02a41666d43', 'b9abf1f1273f00d8', '{"runs":0,"partitions":0,"millis":0,"costed_partitions":0,"cost":0.0}', 48);
INSERT INTO public.backfill_assets VALUES (2, 'report', '{"calendar":"day in UTC","has_keys":false,"partitions":[["",1704067200,1704585600]],"forced":[],"trial":[],"batch":1,"params":{},"earlier_usage":{"runs":0,"partitions":0,"millis":0,"costed_partitions":0,"cost":0.0}}', '9719b12acc4f', '25ba141e1a7e06c4', '{"runs":1,"partitions":1,"millis":2,"costed_partitions":0,"cost":0.0}', 57);
INSERT INTO public.backfills VALUES (1, 'failed', '{"assets":["orders"],"partitions":"..2024-01-03","params":{},"ignore_upstream":false,"keep_downstream":false,"full_refresh":false,"untried":[],"created_by":"ada","created_at":1798213056854}', '{"settings":{"concurrency":1,"newest_first":false,"priority":0,"rate":null,"max_failures":25,"budget":null,"name":null},"pause":null,"counts":{"total":6,"succeeded":5,"skipped":0,"failed":1,"blocked":0,"cancelled":0,"running":0,"pending":0},"spend":2.5,"in_trial":false,"failures_in_a_row":0,"last_started_at":1798213056939,"last_turn":36,"ended_at":1798213056947,"entries":1}', '4a2f4045220ab974', '86f063e3e55b5a22ccc06406a84a6bed', NULL, 44);
INSERT INTO public.backfills VALUES (2, 'running', '{"assets":["orders","report"],"partitions":"","params":{},"ignore_upstream":false,"keep_downstream":false,"full_refresh":false,"untried":[],"created_by":"ada","created_at":1798213057033}', '{"settings":{"concurrency":1,"newest_first":false,"priority":0,"rate":null,"max_failures":25,"budget":null,"name":null},"pause":null,"counts":{"total":13,"succeeded":1,"skipped":0,"failed":0,"blocked":0,"cancelled":0,"running":1,"pending":11},"spend":0.0,"in_trial":false,"failures_in_a_row":0,"last_started_at":1798213057071,"last_turn":54,"ended_at":null,"entries":5}', '668b1833b449cff5', '29c4f97244696aeae806f1453b2fd9ca', NULL, 57);
INSERT INTO public.counters VALUES (57, 8, 2, 'fixture');
INSERT INTO public.events VALUES (1, 1798213056722, 'infill', 'engine', '', 'keys', NULL, 'listed 2 keys of orders');
INSERT INTO public.events VALUES (3, 1798213056737, 'ada', 'cli', 'vm', 'scan', NULL, 'found 6 partitions of raw there already');
INSERT INTO public.events VALUES (6, 1798213056787, 'ada', 'cli', 'vm', 'token', NULL, 'created the operator token ada');
INSERT INTO public.events VALUES (8, 1798213056854, 'ada', 'cli', 'vm', 'launch', 1, 'launched 6 partitions of orders with -p ..2024-01-03 --concurrency 1');
INSERT INTO public.events VALUES (41, 1798213056947, 'infill', 'engine', '', 'end', 1, 'it ended failed');
INSERT INTO public.events VALUES (45, 1798213057033, 'ada', 'cli', 'vm', 'launch', 2, 'launched 13 partitions of orders, report with --concurrency 1');
INSERT INTO public.facts VALUES ('raw', '', 1704067200, 1704153600, 3, 3, 0, 0, 0, 0, 0, -959553692864378057, 0, 0, NULL, 5);
INSERT INTO public.facts VALUES ('raw', '', 1704153600, 1704240000, 3, 3, 0, 0, 0, 0, 0, -959553692864378057, 0, 0, NULL, 5);
INSERT INTO public.facts VALUES ('raw', '', 1704240000, 1704326400, 3, 3, 0, 0, 0, 0, 0, -959553692864378057, 0, 0, NULL, 5);
INSERT INTO public.facts VALUES ('raw', '', 1704326400, 1704412800, 3, 3, 0, 0, 0, 0, 0, -959553692864378057, 0, 0, NULL, 5);
INSERT INTO public.facts VALUES ('raw', '', 1704412800, 1704499200, 3, 3, 0, 0, 0, 0, 0, -959553692864378057, 0, 0, NULL, 5);
INSERT INTO public.facts VALUES ('raw', '', 1704499200, 1704585600, 3, 3, 0, 0, 0, 0, 0, -959553692864378057, 0, 0, NULL, 5);
INSERT INTO public.facts VALUES ('orders', 'north', 1704067200, 1704153600, 16, 12, 16, 0, 0, 0, 0, -3256038322804385035, -5199457184513219359, -2624627368297510053, NULL, 19);
INSERT INTO public.facts VALUES ('orders', 'south', 1704067200, 1704153600, 21, 17, 21, 0, 0, 0, 0, -3256038322804385035, -5199457184513219359, -2624627368297510053, NULL, 24);
INSERT INTO public.facts VALUES ('orders', 'north', 1704153600, 1704240000, 0, 0, 0, 25, 0, 0, 0, 0, 0, 0, NULL, 28);
INSERT INTO public.facts VALUES ('orders', 'south', 1704153600, 1704240000, 30, 26, 30, 0, 0, 0, 0, -3256038322804385035, -5199457184513219359, -2624627368297510053, NULL, 33);
INSERT INTO public.facts VALUES ('orders', 'north', 1704240000, 1704326400, 35, 31, 35, 0, 0, 0, 0, -3256038322804385035, -5199457184513219359, -2624627368297510053, NULL, 38);
INSERT INTO public.facts VALUES ('orders', 'south', 1704240000, 1704326400, 40, 36, 40, 0, 0, 0, 0, -3256038322804385035, -5199457184513219359, -2624627368297510053, NULL, 44);
INSERT INTO public.facts VALUES ('report', '', 1704067200, 1704153600, 53, 50, 53, 0, 0, 0, 0, -4806621607053852565, 0, -2039914840885289963, NULL, 57);
INSERT INTO public.infill_migrations VALUES (1);
INSERT INTO public.key_lists VALUES ('orders', 'f0ffb9fce3a85580f4cbe68d8796a478', '["north","south"]', 1798213056722, NULL, 1);
INSERT INTO public.leases VALUES ('10752-8431b854d49ce4da', '2026-12-25 15:37:54.884204+00');
INSERT INTO public.leases VALUES ('10772-00f76c071e216b9d', '2026-12-25 15:37:55.06185+00');
INSERT INTO public.logs VALUES (1, 0, '\x6275696c7420323032342d30312d30317c6e6f7274680a');
INSERT INTO public.logs VALUES (2, 0, '\x6275696c7420323032342d30312d30317c736f7574680a');
INSERT INTO public.logs VALUES (4, 0, '\x6275696c7420323032342d30312d30327c736f7574680a');
INSERT INTO public.logs VALUES (5, 0, '\x6275696c7420323032342d30312d30337c6e6f7274680a');
INSERT INTO public.logs VALUES (6, 0, '\x6275696c7420323032342d30312d30337c736f7574680a');
INSERT INTO public.marks VALUES ('raw', '', 1704067200, 1704585600, 3, 'day in UTC', 'materialized', NULL, NULL);
INSERT INTO public.progress VALUES (44, 1, 'orders', '{"stages":{"succeeded":[["north",1704067200,1704153600],["north",1704240000,1704326400],["south",1704067200,1704326400]],"failed":[["north",1704153600,1704240000]]},"tries":[[["north",1704153600,1704240000],{"attempts":1,"failures":0,"losses":0,"failed_at":0,"delay_millis":0}]]}');
INSERT INTO public.progress VALUES (47, 2, 'orders', '{"stages":{"pending":[["north",1704153600,1704240000],["north",1704326400,1704585600],["south",1704326400,1704585600]]}}');
INSERT INTO public.progress VALUES (48, 2, 'report', '{"stages":{"pending":[["",1704067200,1704585600]]}}');
INSERT INTO public.progress VALUES (52, 2, 'report', '{"stages":{"running":[["",1704067200,1704153600]]}}');
INSERT INTO public.progress VALUES (56, 2, 'orders', '{"stages":{"running":[["north",1704153600,1704240000]]}}');
INSERT INTO public.progress VALUES (57, 2, 'report', '{"stages":{"succeeded":[["",1704067200,1704153600]]}}');
INSERT INTO public.results VALUES ('orders', 'north', 1704067200, 1704153600, 16, 1, 'materialized', NULL, 'v1', 0.5, '{"rows":24}');
INSERT INTO public.results VALUES ('orders', 'south', 1704067200, 1704153600, 21, 2, 'materialized', NULL, 'v1', 0.5, '{"rows":24}');
INSERT INTO public.results VALUES ('orders', 'north', 1704153600, 1704240000, 25, 3, 'failed', 'exit code 1', NULL, NULL, NULL);
INSERT INTO public.results VALUES ('orders', 'south', 1704153600, 1704240000, 30, 4, 'materialized', NULL, 'v1', 0.5, '{"rows":24}');
INSERT INTO public.results VALUES ('orders', 'north', 1704240000, 1704326400, 35, 5, 'materialized', NULL, 'v1', 0.5, '{"rows":24}');
INSERT INTO public.results VALUES ('orders', 'south', 1704240000, 1704326400, 40, 6, 'materialized', NULL, 'v1', 0.5, '{"rows":24}');
INSERT INTO public.results VALUES ('report', '', 1704067200, 1704153600, 53, 7, 'materialized', NULL, NULL, NULL, NULL);
INSERT INTO public.runs VALUES (1, 1, 'orders', 'north', 1704067200, 1704153600, '2024-01-01|north', '2024-01-01|north', 1, 1, 'succeeded', 'e02a41666d43', 11, NULL, 12, 1798213056874, 2, NULL, 0.5);
INSERT INTO public.runs VALUES (2, 1, 'orders', 'south', 1704067200, 1704153600, '2024-01-01|south', '2024-01-01|south', 1, 1, 'succeeded', 'e02a41666d43', 11, NULL, 17, 1798213056887, 2, NULL, 0.5);
INSERT INTO public.runs VALUES (3, 1, 'orders', 'north', 1704153600, 1704240000, '2024-01-02|north', '2024-01-02|north', 1, 1, 'failed', 'e02a41666d43', 11, NULL, 22, 1798213056902, 2, 'exit code 1', NULL);
INSERT INTO public.runs VALUES (4, 1, 'orders', 'south', 1704153600, 1704240000, '2024-01-02|south', '2024-01-02|south', 1, 1, 'succeeded', 'e02a41666d43', 11, NULL, 26, 1798213056916, 2, NULL, 0.5);
INSERT INTO public.runs VALUES (5, 1, 'orders', 'north', 1704240000, 1704326400, '2024-01-03|north', '2024-01-03|north', 1, 1, 'succeeded', 'e02a41666d43', 11, NULL, 31, 1798213056926, 2, NULL, 0.5);
INSERT INTO public.runs VALUES (6, 1, 'orders', 'south', 1704240000, 1704326400, '2024-01-03|south', '2024-01-03|south', 1, 1, 'succeeded', 'e02a41666d43', 11, NULL, 36, 1798213056939, 2, NULL, 0.5);
INSERT INTO public.runs VALUES (7, 2, 'report', '', 1704067200, 1704153600, '2024-01-01', '2024-01-01', 1, 1, 'succeeded', '9719b12acc4f', 49, NULL, 50, 1798213057058, 2, NULL, NULL);
INSERT INTO public.runs VALUES (8, 2, 'orders', 'north', 1704153600, 1704240000, '2024-01-02|north', '2024-01-02|north', 1, 1, 'running', 'e02a41666d43', 49, NULL, 54, 1798213057071, NULL, NULL, NULL);
INSERT INTO public.scans VALUES ('raw', 'e9d96e1b51b00ad3');
INSERT INTO public.sightings VALUES ('raw', '', 1704240000, 1704326400, 52175874488790841, 4);
INSERT INTO public.sightings VALUES ('raw', '', 1704153600, 1704240000, 52175874488790841, 4);
INSERT INTO public.sightings VALUES ('raw', '', 1704499200, 1704585600, 52175874488790841, 4);
INSERT INTO public.sightings VALUES ('raw', '', 1704067200, 1704153600, 52175874488790841, 4);
INSERT INTO public.sightings VALUES ('raw', '', 1704412800, 1704499200, 52175874488790841, 4);
INSERT INTO public.sightings VALUES ('raw', '', 1704326400, 1704412800, 52175874488790841, 4);
INSERT INTO public.tokens VALUES ('b4750ed01bd03d8b97a4a8bfbd87350bd487cd2ef23d1555528bdd56c752efa1', 'ada', 'operator', 'ada', 1798213056787, NULL);
INSERT INTO public.workers VALUES (49, '10772-00f76c071e216b9d', 'vm', 10772, 4294967295, 2, '{"orders":"b9abf1f1273f00d8","report":"25ba141e1a7e06c4"}', '[]', 1798213057058);
ALTER TABLE ONLY public.backfill_assets
    ADD CONSTRAINT backfill_assets_pkey PRIMARY KEY (backfill_id, asset);
ALTER TABLE ONLY public.backfills
    ADD CONSTRAINT backfills_idempotency_key_key UNIQUE (idempotency_key);
ALTER TABLE ONLY public.backfills
    ADD CONSTRAINT backfills_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.deliveries
    ADD CONSTRAINT deliveries_pkey PRIMARY KEY (event, webhook);
ALTER TABLE ONLY public.events
    ADD CONSTRAINT events_pkey PRIMARY KEY (revision);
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
ALTER TABLE ONLY public.progress
    ADD CONSTRAINT progress_pkey PRIMARY KEY (revision);
ALTER TABLE ONLY public.results
    ADD CONSTRAINT results_pkey PRIMARY KEY (asset, key, window_start, window_end, revision);
ALTER TABLE ONLY public.runs
    ADD CONSTRAINT runs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.scans
    ADD CONSTRAINT scans_pkey PRIMARY KEY (asset);
ALTER TABLE ONLY public.sessions
    ADD CONSTRAINT sessions_pkey PRIMARY KEY (hash);
ALTER TABLE ONLY public.sightings
    ADD CONSTRAINT sightings_pkey PRIMARY KEY (asset, key, window_start, window_end);
ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_pkey PRIMARY KEY (hash);
ALTER TABLE ONLY public.workers
    ADD CONSTRAINT workers_pkey PRIMARY KEY (id);
CREATE INDEX backfill_assets_by_asset ON public.backfill_assets USING btree (asset, backfill_id);
CREATE INDEX backfills_by_revision ON public.backfills USING btree (revision);
CREATE INDEX backfills_by_state ON public.backfills USING btree (state);
CREATE INDEX facts_by_revision ON public.facts USING btree (revision);
CREATE INDEX progress_by_backfill ON public.progress USING btree (backfill_id, revision);
CREATE INDEX results_failed ON public.results USING btree (run_id) WHERE (outcome = 'failed'::text);
CREATE INDEX runs_by_backfill ON public.runs USING btree (backfill_id, id);
CREATE INDEX runs_running ON public.runs USING btree (id) WHERE (state = 'running'::text);
ALTER TABLE ONLY public.backfill_assets
    ADD CONSTRAINT backfill_assets_backfill_id_fkey FOREIGN KEY (backfill_id) REFERENCES public.backfills(id);
ALTER TABLE ONLY public.progress
    ADD CONSTRAINT progress_backfill_id_fkey FOREIGN KEY (backfill_id) REFERENCES public.backfills(id);
ALTER TABLE ONLY public.runs
    ADD CONSTRAINT runs_backfill_id_fkey FOREIGN KEY (backfill_id) REFERENCES public.backfills(id);
