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
INSERT INTO public.backfill_assets VALUES (1, 'rated', '{"calendar":"day in UTC","has_keys":false,"partitions":[["",1704067200,1704326400]],"forced":[],"trial":[],"batch":1,"params":{},"earlier_usage":{"runs":0,"partitions":0,"millis":0,"costed_partitions":0,"cost":0.0}}', '924addb8374b', '516a302d5c15c7bf', '{"runs":3,"partitions":3,"millis":36,"costed_partitions":0,"cost":0.0}', 21);
INSERT INTO public.backfill_assets VALUES (1, 'summed', '{"calendar":"day in UTC","has_keys":false,"partitions":[["",1704067200,1704326400]],"forced":[],"trial":[],"batch":1,"params":{},"earlier_usage":{"runs":0,"partitions":0,"millis":0,"costed_partitions":0,"cost":0.0}}', '2b7ae144c25e', 'd261833e93b63f3d', '{"runs":3,"partitions":3,"millis":55,"costed_partitions":0,"cost":0.0}', 33);
INSERT INTO public.backfill_assets VALUES (2, 'edited', '{"calendar":"day in UTC","has_keys":false,"partitions":[["",1704067200,1704240000]],"forced":[],"trial":[],"batch":1,"params":{},"earlier_usage":{"runs":0,"partitions":0,"millis":0,"costed_partitions":0,"cost":0.0}}', 'dac1f9a56e62', '7278fe682f7e36fe', '{"runs":2,"partitions":2,"millis":25,"costed_partitions":0,"cost":0.0}', 53);
INSERT INTO public.backfill_assets VALUES (2, 'daily', '{"calendar":"day in UTC","has_keys":false,"partitions":[["",1704067200,1704240000]],"forced":[],"trial":[],"batch":31,"params":{},"earlier_usage":{"runs":0,"partitions":0,"millis":0,"costed_partitions":0,"cost":0.0}}', 'd4bf04ee0da9', 'a0d1cda19a2cc56d', '{"runs":1,"partitions":2,"millis":9504,"costed_partitions":0,"cost":0.0}', 74);
INSERT INTO public.backfill_assets VALUES (2, 'total', '{"calendar":null,"has_keys":false,"partitions":[["",0,0]],"forced":[],"trial":[],"batch":1,"params":{},"earlier_usage":{"runs":0,"partitions":0,"millis":0,"costed_partitions":0,"cost":0.0}}', '8b7e6bd7fe96', 'bce59d84e6c5bd47', '{"runs":1,"partitions":1,"millis":8397,"costed_partitions":0,"cost":0.0}', 93);
INSERT INTO public.backfill_assets VALUES (3, 'rated', '{"calendar":"day in UTC","has_keys":false,"partitions":[["",1704240000,1704326400]],"forced":[["",1704240000,1704326400]],"trial":[],"batch":1,"params":{},"earlier_usage":{"runs":3,"partitions":3,"millis":36,"costed_partitions":0,"cost":0.0}}', '924addb8374b', '516a302d5c15c7bf', '{"runs":0,"partitions":0,"millis":0,"costed_partitions":0,"cost":0.0}', 96);
INSERT INTO public.backfill_assets VALUES (4, 'rated', '{"calendar":"day in UTC","has_keys":false,"partitions":[["",1704326400,1704412800]],"forced":[],"trial":[],"batch":1,"params":{},"earlier_usage":{"runs":3,"partitions":3,"millis":36,"costed_partitions":0,"cost":0.0}}', '924addb8374b', '516a302d5c15c7bf', '{"runs":0,"partitions":0,"millis":0,"costed_partitions":0,"cost":0.0}', 112);
INSERT INTO public.backfill_assets VALUES (4, 'summed', '{"calendar":"day in UTC","has_keys":false,"partitions":[["",1704326400,1704412800]],"forced":[],"trial":[],"batch":1,"params":{},"earlier_usage":{"runs":3,"partitions":3,"millis":55,"costed_partitions":0,"cost":0.0}}', '2b7ae144c25e', 'd261833e93b63f3d', '{"runs":0,"partitions":0,"millis":0,"costed_partitions":0,"cost":0.0}', 112);
INSERT INTO public.backfills VALUES (1, 'succeeded', '{"assets":["rated","summed"],"partitions":"..2024-01-03","params":{},"ignore_upstream":false,"keep_downstream":false,"full_refresh":false,"untried":[],"created_by":"ada","created_at":1798375600927}', '{"settings":{"concurrency":4,"newest_first":false,"priority":0,"rate":null,"max_failures":25,"budget":null,"name":null},"pause":null,"counts":{"total":6,"succeeded":6,"skipped":0,"failed":0,"blocked":0,"cancelled":0,"running":0,"pending":0},"spend":0.0,"in_trial":false,"failures_in_a_row":0,"last_started_at":1798375601024,"last_turn":18,"ended_at":1798375601082,"entries":2}', 'ff17fed2a8a4ec2f', '5cb697b0e55fea022d639d5c2aeaa4e3', NULL, 33);
INSERT INTO public.backfills VALUES (2, 'succeeded', '{"assets":["daily","total","edited"],"partitions":"..2024-01-02","params":{},"ignore_upstream":true,"keep_downstream":false,"full_refresh":false,"untried":[],"created_by":"ada","created_at":1798375601247}', '{"settings":{"concurrency":4,"newest_first":false,"priority":0,"rate":null,"max_failures":25,"budget":null,"name":null},"pause":null,"counts":{"total":5,"succeeded":5,"skipped":0,"failed":0,"blocked":0,"cancelled":0,"running":0,"pending":0},"spend":0.0,"in_trial":false,"failures_in_a_row":0,"last_started_at":1798375610831,"last_turn":71,"ended_at":1798375619247,"entries":3}', '324f326eb289485d', '12f5dbf0b98a6a52af7fee2bedae67ad', NULL, 93);
INSERT INTO public.backfills VALUES (3, 'failed', '{"assets":["rated"],"partitions":"2024-01-03","params":{},"ignore_upstream":false,"keep_downstream":false,"full_refresh":false,"untried":[],"created_by":"ada","created_at":1798375619361}', '{"settings":{"concurrency":4,"newest_first":false,"priority":0,"rate":null,"max_failures":25,"budget":null,"name":null},"pause":null,"counts":{"total":1,"succeeded":0,"skipped":0,"failed":1,"blocked":0,"cancelled":0,"running":0,"pending":0},"spend":0.0,"in_trial":false,"failures_in_a_row":1,"last_started_at":1798375619389,"last_turn":98,"ended_at":1798375619414,"entries":1}', '2e26dafff5d223aa', '13a616f19cecf194a4443af0f8876a84', NULL, 106);
INSERT INTO public.backfills VALUES (4, 'running', '{"assets":["rated","summed"],"partitions":"2024-01-04","params":{},"ignore_upstream":false,"keep_downstream":false,"full_refresh":false,"untried":[],"created_by":"ada","created_at":1798375619643}', '{"settings":{"concurrency":4,"newest_first":false,"priority":0,"rate":null,"max_failures":25,"budget":null,"name":null},"pause":null,"counts":{"total":2,"succeeded":0,"skipped":0,"failed":0,"blocked":0,"cancelled":0,"running":1,"pending":1},"spend":0.0,"in_trial":false,"failures_in_a_row":0,"last_started_at":1798375619672,"last_turn":114,"ended_at":null,"entries":3}', '700fbea1ace5065b', 'd7e50b20bedd7c02e827e33989f04aa4', NULL, 116);
INSERT INTO public.counters VALUES (116, 12, 4, 'upgrade');
INSERT INTO public.events VALUES (1, 1798375600795, 'ada', 'cli', 'vm', 'mark', NULL, 'marked 4 partitions of raw as materialized');
INSERT INTO public.events VALUES (3, 1798375600927, 'ada', 'cli', 'vm', 'launch', 1, 'launched 6 partitions of rated, summed with -p ..2024-01-03');
INSERT INTO public.events VALUES (29, 1798375601082, 'infill', 'engine', '', 'end', 1, 'it ended succeeded');
INSERT INTO public.events VALUES (34, 1798375601247, 'ada', 'cli', 'vm', 'launch', 2, 'launched 5 partitions of daily, total, edited with -p ..2024-01-02 --ignore-upstream');
INSERT INTO public.events VALUES (88, 1798375619247, 'infill', 'engine', '', 'end', 2, 'it ended succeeded');
INSERT INTO public.events VALUES (94, 1798375619361, 'ada', 'cli', 'vm', 'launch', 3, 'launched 1 partition of rated with -p 2024-01-03 --all');
INSERT INTO public.events VALUES (103, 1798375619414, 'infill', 'engine', '', 'end', 3, 'it ended failed');
INSERT INTO public.events VALUES (107, 1798375619527, 'ada', 'cli', 'vm', 'mark', NULL, 'marked 1 partition of raw (2024-01-02) as materialized');
INSERT INTO public.events VALUES (109, 1798375619643, 'ada', 'cli', 'vm', 'launch', 4, 'launched 2 partitions of rated, summed with -p 2024-01-04');
INSERT INTO public.facts VALUES ('raw', '', 1704067200, 1704153600, 1, 1, 1, 0, 0, 0, 0, -959553692864378057, 0, 0, NULL, 2);
INSERT INTO public.facts VALUES ('raw', '', 1704240000, 1704326400, 1, 1, 1, 0, 0, 0, 0, -959553692864378057, 0, 0, NULL, 2);
INSERT INTO public.facts VALUES ('raw', '', 1704326400, 1704412800, 1, 1, 1, 0, 0, 0, 0, -959553692864378057, 0, 0, NULL, 2);
INSERT INTO public.facts VALUES ('rated', '', 1704067200, 1704153600, 13, 8, 13, 0, 0, 0, 0, 2949051211500184063, 0, -2039914840885289963, NULL, 21);
INSERT INTO public.facts VALUES ('rated', '', 1704153600, 1704240000, 14, 9, 14, 0, 0, 0, 0, 2949051211500184063, 0, -2039914840885289963, NULL, 21);
INSERT INTO public.facts VALUES ('summed', '', 1704153600, 1704240000, 23, 17, 23, 0, 0, 0, 0, 3115961236127675597, 0, -2039914840885289963, NULL, 25);
INSERT INTO public.facts VALUES ('summed', '', 1704067200, 1704153600, 27, 16, 27, 0, 0, 0, 0, 3115961236127675597, 0, -2039914840885289963, NULL, 33);
INSERT INTO public.facts VALUES ('summed', '', 1704240000, 1704326400, 28, 18, 28, 0, 0, 0, 0, 3115961236127675597, 0, -2039914840885289963, NULL, 33);
INSERT INTO public.facts VALUES ('edited', '', 1704067200, 1704153600, 47, 40, 47, 0, 0, 0, 0, 7882157680606815113, 0, -2039914840885289963, NULL, 49);
INSERT INTO public.facts VALUES ('edited', '', 1704153600, 1704240000, 51, 42, 51, 0, 0, 0, 0, 7882157680606815113, 0, -2039914840885289963, NULL, 53);
INSERT INTO public.facts VALUES ('daily', '', 1704067200, 1704153600, 70, 41, 70, 0, 0, 0, 0, 8758860435097207059, 0, -2039914840885289963, NULL, 74);
INSERT INTO public.facts VALUES ('daily', '', 1704153600, 1704240000, 70, 41, 70, 0, 0, 0, 0, 8758860435097207059, 0, -2039914840885289963, NULL, 74);
INSERT INTO public.facts VALUES ('total', '', 0, 0, 87, 71, 87, 0, 0, 0, 0, -1208997909929897113, 0, -2039914840885289963, NULL, 93);
INSERT INTO public.facts VALUES ('rated', '', 1704240000, 1704326400, 15, 10, 15, 102, 0, 0, 0, 2949051211500184063, 0, -2039914840885289963, NULL, 106);
INSERT INTO public.facts VALUES ('raw', '', 1704153600, 1704240000, 107, 107, 107, 0, 0, 0, 0, -959553692864378057, 0, 0, NULL, 108);
INSERT INTO public.infill_migrations VALUES (1);
INSERT INTO public.leases VALUES ('17417-b2577c5b2f8764b6', '2026-12-27 12:46:58.996473+00');
INSERT INTO public.leases VALUES ('17440-419694d1a1ce150d', '2026-12-27 12:47:16.406583+00');
INSERT INTO public.leases VALUES ('17500-26f3cb484eacbc73', '2026-12-27 12:47:17.401798+00');
INSERT INTO public.leases VALUES ('17524-b2c1f2da8131c4dd', '2026-12-27 12:47:17.686247+00');
INSERT INTO public.logs VALUES (5, 0, '\x73756d6d65642e73716c3a323a2053454c4543542c2030206d730a');
INSERT INTO public.logs VALUES (4, 0, '\x73756d6d65642e73716c3a323a2053454c4543542c2030206d730a');
INSERT INTO public.logs VALUES (6, 0, '\x73756d6d65642e73716c3a323a2053454c4543542c2030206d730a');
INSERT INTO public.logs VALUES (7, 0, '\x6f726967696e616c0a');
INSERT INTO public.logs VALUES (9, 0, '\x6f726967696e616c0a');
INSERT INTO public.logs VALUES (8, 0, '\x1b5b306d31323a34363a3435202052756e6e696e672077697468206462743d312e31312e31360a');
INSERT INTO public.logs VALUES (8, 39, '\x1b5b306d31323a34363a343720205265676973746572656420616461707465723a206475636b64623d312e31322e300a');
INSERT INTO public.logs VALUES (8, 87, '\x1b5b306d31323a34363a343720205b1b5b33336d5741524e494e471b5b306d5d3a20546865206d6963726f6261746368206d6f64656c20276461696c792720686173206e6f202772656627206f722027736f757263652720696e707574207769746820616e20276576656e745f74696d652720636f6e66696775726174696f6e2e200a54686973206d65616e73206e6f2066696c746572696e672063616e206265206170706c69656420616e642063616e20726573756c7420696e20756e6578706563746564206475706c6963617465207265636f72647320696e2074686520726573756c74696e67206d6963726f6261746368206d6f64656c2e0a');
INSERT INTO public.logs VALUES (8, 339, '\x1b5b306d31323a34363a34382020466f756e642032206d6f64656c732c20353330206d6163726f730a1b5b306d31323a34363a343820200a1b5b306d31323a34363a34382020436f6e63757272656e63793a2031207468726561647320287461726765743d277427290a1b5b306d31323a34363a343820200a');
INSERT INTO public.logs VALUES (8, 460, '\x1b5b306d31323a34363a3439202031206f6620312053544152542073716c206d6963726f6261746368206d6f64656c206d61696e2e6461696c79202e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e205b52554e5d0a1b5b306d31323a34363a3439202042617463682031206f66203220535441525420626174636820323032342d30312d3031206f66206d61696e2e6461696c79202e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e205b52554e5d0a');
INSERT INTO public.logs VALUES (8, 668, '\x1b5b306d31323a34363a3439202042617463682031206f662032204f4b206372656174656420626174636820323032342d30312d3031206f66206d61696e2e6461696c79202e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e205b1b5b33326d4f4b20341b5b306d20696e20302e3539735d0a1b5b306d31323a34363a3439202042617463682032206f66203220535441525420626174636820323032342d30312d3032206f66206d61696e2e6461696c79202e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e205b52554e5d0a');
INSERT INTO public.logs VALUES (8, 901, '\x1b5b306d31323a34363a3439202042617463682032206f662032204f4b206372656174656420626174636820323032342d30312d3032206f66206d61696e2e6461696c79202e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e205b1b5b33326d4f4b20311b5b306d20696e20302e3139735d0a1b5b306d31323a34363a3439202031206f662031204f4b20637265617465642073716c206d6963726f6261746368206d6f64656c206d61696e2e6461696c79202e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e205b1b5b33326d535543434553531b5b306d20696e20302e3833735d0a1b5b306d31323a34363a343920200a1b5b306d31323a34363a3439202046696e69736865642072756e6e696e67203120696e6372656d656e74616c206d6f64656c20696e203020686f7572732030206d696e7574657320616e6420312e3430207365636f6e64732028312e343073292e0a');
INSERT INTO public.logs VALUES (8, 1263, '\x1b5b306d31323a34363a353020200a1b5b306d31323a34363a353020201b5b33326d436f6d706c65746564207375636365737366756c6c791b5b306d0a1b5b306d31323a34363a353020200a1b5b306d31323a34363a35302020446f6e652e20504153533d31205741524e3d30204552524f523d3020534b49503d30204e4f2d4f503d3020544f54414c3d310a');
INSERT INTO public.logs VALUES (10, 0, '\x1b5b306d31323a34363a3535202052756e6e696e672077697468206462743d312e31312e31360a');
INSERT INTO public.logs VALUES (10, 39, '\x1b5b306d31323a34363a353620205265676973746572656420616461707465723a206475636b64623d312e31322e300a');
INSERT INTO public.logs VALUES (10, 87, '\x1b5b306d31323a34363a353720205b1b5b33336d5741524e494e471b5b306d5d3a20546865206d6963726f6261746368206d6f64656c20276461696c792720686173206e6f202772656627206f722027736f757263652720696e707574207769746820616e20276576656e745f74696d652720636f6e66696775726174696f6e2e200a54686973206d65616e73206e6f2066696c746572696e672063616e206265206170706c69656420616e642063616e20726573756c7420696e20756e6578706563746564206475706c6963617465207265636f72647320696e2074686520726573756c74696e67206d6963726f6261746368206d6f64656c2e0a');
INSERT INTO public.logs VALUES (10, 339, '\x1b5b306d31323a34363a35372020466f756e642032206d6f64656c732c20353330206d6163726f730a1b5b306d31323a34363a353720200a1b5b306d31323a34363a35372020436f6e63757272656e63793a2031207468726561647320287461726765743d277427290a1b5b306d31323a34363a353720200a');
INSERT INTO public.logs VALUES (10, 460, '\x1b5b306d31323a34363a3537202031206f6620312053544152542073716c207461626c65206d6f64656c206d61696e2e746f74616c202e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e205b52554e5d0a');
INSERT INTO public.logs VALUES (10, 561, '\x1b5b306d31323a34363a3538202031206f662031204f4b20637265617465642073716c207461626c65206d6f64656c206d61696e2e746f74616c202e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e205b1b5b33326d4f4b20311b5b306d20696e20302e3632735d0a1b5b306d31323a34363a353820200a1b5b306d31323a34363a3538202046696e69736865642072756e6e696e672031207461626c65206d6f64656c20696e203020686f7572732030206d696e7574657320616e6420312e3035207365636f6e64732028312e303573292e0a1b5b306d31323a34363a353820200a1b5b306d31323a34363a353820201b5b33326d436f6d706c65746564207375636365737366756c6c791b5b306d0a1b5b306d31323a34363a353820200a1b5b306d31323a34363a35382020446f6e652e20504153533d31205741524e3d30204552524f523d3020534b49503d30204e4f2d4f503d3020544f54414c3d310a');
INSERT INTO public.logs VALUES (11, 0, '\x353033205365727669636520556e617661696c61626c650a');
INSERT INTO public.marks VALUES ('raw', '', 1704067200, 1704412800, 1, 'day in UTC', 'materialized', NULL, NULL);
INSERT INTO public.marks VALUES ('raw', '', 1704153600, 1704240000, 107, 'day in UTC', 'materialized', NULL, NULL);
INSERT INTO public.progress VALUES (32, 1, 'rated', '{"stages":{"succeeded":[["",1704067200,1704326400]]}}');
INSERT INTO public.progress VALUES (33, 1, 'summed', '{"stages":{"succeeded":[["",1704067200,1704326400]]}}');
INSERT INTO public.progress VALUES (91, 2, 'daily', '{"stages":{"succeeded":[["",1704067200,1704240000]]}}');
INSERT INTO public.progress VALUES (92, 2, 'total', '{"stages":{"succeeded":[["",0,0]]}}');
INSERT INTO public.progress VALUES (93, 2, 'edited', '{"stages":{"succeeded":[["",1704067200,1704240000]]}}');
INSERT INTO public.progress VALUES (106, 3, 'rated', '{"stages":{"failed":[["",1704240000,1704326400]]},"tries":[[["",1704240000,1704326400],{"attempts":1,"failures":0,"losses":0,"failed_at":0,"delay_millis":0}]]}');
INSERT INTO public.progress VALUES (111, 4, 'rated', '{"stages":{"pending":[["",1704326400,1704412800]]}}');
INSERT INTO public.progress VALUES (112, 4, 'summed', '{"stages":{"pending":[["",1704326400,1704412800]]}}');
INSERT INTO public.progress VALUES (116, 4, 'rated', '{"stages":{"running":[["",1704326400,1704412800]]}}');
INSERT INTO public.results VALUES ('rated', '', 1704067200, 1704153600, 13, 1, 'materialized', NULL, NULL, NULL, NULL);
INSERT INTO public.results VALUES ('rated', '', 1704153600, 1704240000, 14, 2, 'materialized', NULL, NULL, NULL, NULL);
INSERT INTO public.results VALUES ('rated', '', 1704240000, 1704326400, 15, 3, 'materialized', NULL, NULL, NULL, NULL);
INSERT INTO public.results VALUES ('summed', '', 1704153600, 1704240000, 23, 5, 'materialized', NULL, NULL, NULL, '{"rows_affected":0}');
INSERT INTO public.results VALUES ('summed', '', 1704067200, 1704153600, 27, 4, 'materialized', NULL, NULL, NULL, '{"rows_affected":0}');
INSERT INTO public.results VALUES ('summed', '', 1704240000, 1704326400, 28, 6, 'materialized', NULL, NULL, NULL, '{"rows_affected":0}');
INSERT INTO public.results VALUES ('edited', '', 1704067200, 1704153600, 47, 7, 'materialized', NULL, NULL, NULL, NULL);
INSERT INTO public.results VALUES ('edited', '', 1704153600, 1704240000, 51, 9, 'materialized', NULL, NULL, NULL, NULL);
INSERT INTO public.results VALUES ('daily', '', 1704067200, 1704153600, 70, 8, 'materialized', NULL, NULL, NULL, NULL);
INSERT INTO public.results VALUES ('daily', '', 1704153600, 1704240000, 70, 8, 'materialized', NULL, NULL, NULL, NULL);
INSERT INTO public.results VALUES ('total', '', 0, 0, 87, 10, 'materialized', NULL, NULL, NULL, '{"rows_affected":1}');
INSERT INTO public.results VALUES ('rated', '', 1704240000, 1704326400, 102, 11, 'failed', 'exit code 1: 503 Service Unavailable', NULL, NULL, NULL);
INSERT INTO public.runs VALUES (1, 1, 'rated', '', 1704067200, 1704153600, '2024-01-01', '2024-01-01', 1, 1, 'succeeded', '924addb8374b', 7, NULL, 8, 1798375600993, 12, NULL, NULL);
INSERT INTO public.runs VALUES (2, 1, 'rated', '', 1704153600, 1704240000, '2024-01-02', '2024-01-02', 1, 1, 'succeeded', '924addb8374b', 7, NULL, 9, 1798375600993, 12, NULL, NULL);
INSERT INTO public.runs VALUES (3, 1, 'rated', '', 1704240000, 1704326400, '2024-01-03', '2024-01-03', 1, 1, 'succeeded', '924addb8374b', 7, NULL, 10, 1798375600993, 12, NULL, NULL);
INSERT INTO public.runs VALUES (5, 1, 'summed', '', 1704153600, 1704240000, '2024-01-02', '2024-01-02', 1, 1, 'succeeded', '2b7ae144c25e', 7, NULL, 17, 1798375601024, 12, NULL, NULL);
INSERT INTO public.runs VALUES (4, 1, 'summed', '', 1704067200, 1704153600, '2024-01-01', '2024-01-01', 1, 1, 'succeeded', '2b7ae144c25e', 7, NULL, 16, 1798375601024, 16, NULL, NULL);
INSERT INTO public.runs VALUES (6, 1, 'summed', '', 1704240000, 1704326400, '2024-01-03', '2024-01-03', 1, 1, 'succeeded', '2b7ae144c25e', 7, NULL, 18, 1798375601024, 27, NULL, NULL);
INSERT INTO public.runs VALUES (7, 2, 'edited', '', 1704067200, 1704153600, '2024-01-01', '2024-01-01', 1, 1, 'succeeded', 'dac1f9a56e62', 39, NULL, 40, 1798375601309, 13, NULL, NULL);
INSERT INTO public.runs VALUES (9, 2, 'edited', '', 1704153600, 1704240000, '2024-01-02', '2024-01-02', 1, 1, 'succeeded', 'dac1f9a56e62', 39, NULL, 42, 1798375601309, 12, NULL, NULL);
INSERT INTO public.runs VALUES (8, 2, 'daily', '', 1704067200, 1704240000, '2024-01-01', '2024-01-02', 2, 1, 'succeeded', 'd4bf04ee0da9', 39, NULL, 41, 1798375601309, 9504, NULL, NULL);
INSERT INTO public.runs VALUES (10, 2, 'total', '', 0, 0, '', '', 1, 1, 'succeeded', '8b7e6bd7fe96', 39, NULL, 71, 1798375610831, 8397, NULL, NULL);
INSERT INTO public.runs VALUES (11, 3, 'rated', '', 1704240000, 1704326400, '2024-01-03', '2024-01-03', 1, 1, 'failed', '924addb8374b', 97, NULL, 98, 1798375619389, 11, 'exit code 1: 503 Service Unavailable', NULL);
INSERT INTO public.runs VALUES (12, 4, 'rated', '', 1704326400, 1704412800, '2024-01-04', '2024-01-04', 1, 1, 'running', '924addb8374b', 113, NULL, 114, 1798375619672, NULL, NULL, NULL);
INSERT INTO public.workers VALUES (113, '17524-b2c1f2da8131c4dd', 'vm', 17524, 4294967295, 4, '{"daily":"a0d1cda19a2cc56d","edited":"05d25e9fd5000cb6","rated":"516a302d5c15c7bf","summed":"d261833e93b63f3d","total":"bce59d84e6c5bd47"}', '[]', 1798375619672);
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
