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
CREATE TABLE public.stretto_evaluations_documents (
    rowid bigint NOT NULL,
    kind text COLLATE pg_catalog."C",
    id text COLLATE pg_catalog."C",
    body bytea
);
ALTER TABLE public.stretto_evaluations_documents ALTER COLUMN rowid ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.stretto_evaluations_documents_rowid_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.stretto_evaluations_items (
    rowid bigint NOT NULL,
    owner text COLLATE pg_catalog."C",
    kind text COLLATE pg_catalog."C",
    id text COLLATE pg_catalog."C",
    body bytea
);
ALTER TABLE public.stretto_evaluations_items ALTER COLUMN rowid ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.stretto_evaluations_items_rowid_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.stretto_formats (
    name text NOT NULL,
    version integer NOT NULL
);
INSERT INTO public.stretto_evaluations_documents OVERRIDING SYSTEM VALUE VALUES (1, 'stop', 'monday', '{"stop":false}');
INSERT INTO public.stretto_evaluations_documents OVERRIDING SYSTEM VALUE VALUES (2, 'salt', 'monday', '{"value":"93653c"}');
INSERT INTO public.stretto_evaluations_documents OVERRIDING SYSTEM VALUE VALUES (3, 'dataset', 'deb309789142975b', '{"format":"stretto-dataset","version":1,"id":"deb309789142975b","name":"dataset","cases":2}');
INSERT INTO public.stretto_evaluations_documents OVERRIDING SYSTEM VALUE VALUES (15, 'spend', 'trial', '{"runs":2,"calls":2,"tokens":4,"cost":0.0,"seconds":0.10830061200067576,"helper_tokens":0}');
INSERT INTO public.stretto_evaluations_documents OVERRIDING SYSTEM VALUE VALUES (16, 'experiment', 'trial', '{"format":"stretto-experiment","version":1,"id":"trial","pins":{"contestants":[["baseline","1a5b09fbba15","b4b8bf78e9ad"],["echo","e40b4a024a80","b4b8bf78e9ad"]],"dataset":"c84a6edb0afe03fc","split":null,"objective":{"goal":"quality","min_quality":null,"max_cost":null,"max_latency":null,"max_error_rate":0.1,"tolerance":0.05,"alpha":0.05},"evaluators":{"exact_match":"3cd0bd0f2a46"},"repeats":1,"setup":{}},"objective":{"goal":"quality","min_quality":null,"max_cost":null,"max_latency":null,"max_error_rate":0.1,"tolerance":0.05,"alpha":0.05},"status":"completed","stopped_because":"","ranking":[{"name":"baseline","evaluation":"trial.0","metrics":{"passed":1,"failed":0,"errors":0,"skipped":0,"pass_rate":1.0,"score":1.0,"score_interval":[0.2065493143772375,1.0],"evaluator_scores":{"exact_match":1.0},"cost":0.0,"tokens":2.0,"seconds":0.016230069999437546,"seconds_p95":0.016230069999437546,"calls":1,"reused_calls":0,"unpriced":[]},"comparison":null,"violations":[],"p_value":null,"stopped_early":false},{"name":"echo","evaluation":"trial.1","metrics":{"passed":1,"failed":0,"errors":0,"skipped":0,"pass_rate":1.0,"score":1.0,"score_interval":[0.2065493143772375,1.0],"evaluator_scores":{"exact_match":1.0},"cost":0.0,"tokens":2.0,"seconds":0.008121308999761823,"seconds_p95":0.008121308999761823,"calls":1,"reused_calls":0,"unpriced":[]},"comparison":{"baseline":"trial.0","candidate":"trial.1","verdict":"inconclusive","alpha":0.05,"cases":1,"score":{"baseline":1.0,"candidate":1.0,"difference":0.0,"interval":[-0.6533213281800179,0.6533213281800179],"p_higher":1.0,"p_lower":1.0},"cost":{"baseline":0.0,"candidate":0.0,"difference":0.0,"interval":[0.0,0.0],"p_higher":1.0,"p_lower":1.0},"tokens":{"baseline":2.0,"candidate":2.0,"difference":0.0,"interval":[0.0,0.0],"p_higher":1.0,"p_lower":1.0},"seconds":{"baseline":0.016230069999437546,"candidate":0.008121308999761823,"difference":-0.008108760999675724,"interval":[-0.009542126744208295,0.0041362860777578135],"p_higher":1.0,"p_lower":0.5},"worst_difference":-0.6533213281800179,"worst_estimate":[0.0,0.3333333333333333],"improvements":[],"regressions":[],"unpaired":[],"paths":[{"path":["echo"],"cases":1,"wins":0,"losses":0,"baseline":1.0,"candidate":1.0}]},"violations":[],"p_value":1.0,"stopped_early":false}],"winner":null,"conclusion":"No candidate is shown to beat the baseline.","baseline_spec":null,"winner_spec":null,"spent":{"runs":2,"calls":2,"tokens":4,"cost":0.0,"seconds":0.10830061200067576,"helper_tokens":0},"created":1798898092.9829762}');
INSERT INTO public.stretto_evaluations_documents OVERRIDING SYSTEM VALUE VALUES (4, 'spend', 'monday', '{"runs":2,"calls":2,"tokens":4,"cost":0.0,"seconds":0.07518762999825412,"helper_tokens":0}');
INSERT INTO public.stretto_evaluations_documents OVERRIDING SYSTEM VALUE VALUES (5, 'evaluation', 'monday', '{"format":"stretto-evaluation","version":1,"passed":1,"failed":1,"errors":0,"skipped":0,"pass_rate":0.5,"score":0.5,"score_interval":[0.09453120573423074,0.9054687942657692],"evaluator_scores":{"exact_match":0.5},"cost":0.0,"tokens":2.0,"seconds":0.000807530001111445,"seconds_p95":0.0008205940011976054,"calls":2,"reused_calls":0,"unpriced":[],"id":"monday","name":"echo","status":"completed","stopped_because":"","pins":{"definition":"e40b4a024a80","dataset":"deb309789142975b","split":null,"evaluators":{"exact_match":"3cd0bd0f2a46"},"repeats":1,"setup":{}},"dataset":"dataset","planned_runs":2,"spent":{"runs":2,"calls":2,"tokens":4,"cost":0.0,"seconds":0.07518762999825412,"helper_tokens":0},"created":1798898092.8882663}');
INSERT INTO public.stretto_evaluations_documents OVERRIDING SYSTEM VALUE VALUES (12, 'stop', 'trial', '{"stop":false}');
INSERT INTO public.stretto_evaluations_documents OVERRIDING SYSTEM VALUE VALUES (13, 'salt', 'trial', '{"value":"0f225a"}');
INSERT INTO public.stretto_evaluations_documents OVERRIDING SYSTEM VALUE VALUES (14, 'dataset', 'c84a6edb0afe03fc', '{"format":"stretto-dataset","version":1,"id":"c84a6edb0afe03fc","name":"dataset","cases":1}');
INSERT INTO public.stretto_evaluations_documents OVERRIDING SYSTEM VALUE VALUES (19, 'evaluation', 'trial.0', '{"format":"stretto-evaluation","version":1,"passed":1,"failed":0,"errors":0,"skipped":0,"pass_rate":1.0,"score":1.0,"score_interval":[0.2065493143772375,1.0],"evaluator_scores":{"exact_match":1.0},"cost":0.0,"tokens":2.0,"seconds":0.016230069999437546,"seconds_p95":0.016230069999437546,"calls":1,"reused_calls":0,"unpriced":[],"id":"trial.0","name":"baseline","status":"completed","stopped_because":"","pins":{"definition":"1a5b09fbba15","dataset":"c84a6edb0afe03fc","split":null,"evaluators":{"exact_match":"3cd0bd0f2a46"},"repeats":1,"setup":{}},"dataset":"dataset","planned_runs":1,"spent":{"runs":0,"calls":0,"tokens":0,"cost":0.0,"seconds":0.0,"helper_tokens":0},"created":1798898092.9980843}');
INSERT INTO public.stretto_evaluations_documents OVERRIDING SYSTEM VALUE VALUES (24, 'evaluation', 'trial.1', '{"format":"stretto-evaluation","version":1,"passed":1,"failed":0,"errors":0,"skipped":0,"pass_rate":1.0,"score":1.0,"score_interval":[0.2065493143772375,1.0],"evaluator_scores":{"exact_match":1.0},"cost":0.0,"tokens":2.0,"seconds":0.008121308999761823,"seconds_p95":0.008121308999761823,"calls":1,"reused_calls":0,"unpriced":[],"id":"trial.1","name":"echo","status":"completed","stopped_because":"","pins":{"definition":"e40b4a024a80","dataset":"c84a6edb0afe03fc","split":null,"evaluators":{"exact_match":"3cd0bd0f2a46"},"repeats":1,"setup":{}},"dataset":"dataset","planned_runs":1,"spent":{"runs":0,"calls":0,"tokens":0,"cost":0.0,"seconds":0.0,"helper_tokens":0},"created":1798898093.054973}');
INSERT INTO public.stretto_evaluations_items OVERRIDING SYSTEM VALUE VALUES (1, 'deb309789142975b', 'case', '3b98e3c88e9e', '{"key":"3b98e3c88e9e","input":"yes","expected":"yes"}');
INSERT INTO public.stretto_evaluations_items OVERRIDING SYSTEM VALUE VALUES (2, 'deb309789142975b', 'case', '129ca177d2d3', '{"key":"129ca177d2d3","input":"no","expected":"yes"}');
INSERT INTO public.stretto_evaluations_items OVERRIDING SYSTEM VALUE VALUES (3, 'monday', 'result', '0.3b98e3c88e9e', '{"key":"3b98e3c88e9e","repeat":0,"status":"passed","score":1.0,"run_id":"monday.93653c125f0d811bc7.0","case_digest":"8072beed95ad","input":"yes","expected":"yes","output":"yes","reason":"","code":"","verdicts":{"exact_match":{"status":"passed","score":1.0,"reason":""}},"steps":[{"seq":1,"kind":"model","name":"mock","node":"echo","input":"yes","output":"yes","failed":false}],"cost":0.0,"tokens":2,"calls":1,"reused_calls":0,"seconds":0.0007944660010252846}');
INSERT INTO public.stretto_evaluations_items OVERRIDING SYSTEM VALUE VALUES (4, 'monday', 'result', '0.129ca177d2d3', '{"key":"129ca177d2d3","repeat":0,"status":"failed","score":0.0,"run_id":"monday.93653c24e96e5d5e05.0","case_digest":"d0be04361790","input":"no","expected":"yes","output":"no","reason":"The answer must be exactly: yes","code":"","verdicts":{"exact_match":{"status":"failed","score":0.0,"reason":"The answer must be exactly: yes"}},"steps":[{"seq":1,"kind":"model","name":"mock","node":"echo","input":"no","output":"no","failed":false}],"cost":0.0,"tokens":2,"calls":1,"reused_calls":0,"seconds":0.0008205940011976054}');
INSERT INTO public.stretto_evaluations_items OVERRIDING SYSTEM VALUE VALUES (5, 'c84a6edb0afe03fc', 'case', '3b98e3c88e9e', '{"key":"3b98e3c88e9e","input":"yes","expected":"yes"}');
INSERT INTO public.stretto_evaluations_items OVERRIDING SYSTEM VALUE VALUES (6, 'trial', 'call', '7efa8ce4d9e27905eaa5a9ba97009a9e.1', '{"reply":{"message":{"role":"assistant","content":"yes"},"usage":{"input_tokens":1,"output_tokens":1,"cache_read_tokens":0,"cache_write_tokens":0,"reasoning_tokens":0,"cost":0.0,"calls":1,"estimated":true},"finish_reason":"stop","model":"mock","response_id":""},"seconds":0.000175701999978628}');
INSERT INTO public.stretto_evaluations_items OVERRIDING SYSTEM VALUE VALUES (7, 'trial.0', 'result', '0.3b98e3c88e9e', '{"key":"3b98e3c88e9e","repeat":0,"status":"passed","score":1.0,"run_id":"trial.0.0f225a125f0d811bc7.0","case_digest":"8072beed95ad","input":"yes","expected":"yes","output":"yes","reason":"","code":"","verdicts":{"exact_match":{"status":"passed","score":1.0,"reason":""}},"steps":[{"seq":1,"kind":"model","name":"mock","node":"agreeing","input":"yes","output":"yes","failed":false}],"cost":0.0,"tokens":2,"calls":1,"reused_calls":0,"seconds":0.016230069999437546}');
INSERT INTO public.stretto_evaluations_items OVERRIDING SYSTEM VALUE VALUES (8, 'trial', 'call', '366d02689b17d0135b68647073cffb40.1', '{"reply":{"message":{"role":"assistant","content":"yes"},"usage":{"input_tokens":1,"output_tokens":1,"cache_read_tokens":0,"cache_write_tokens":0,"reasoning_tokens":0,"cost":0.0,"calls":1,"estimated":true},"finish_reason":"stop","model":"mock","response_id":""},"seconds":6.525800017698202e-05}');
INSERT INTO public.stretto_evaluations_items OVERRIDING SYSTEM VALUE VALUES (9, 'trial.1', 'result', '0.3b98e3c88e9e', '{"key":"3b98e3c88e9e","repeat":0,"status":"passed","score":1.0,"run_id":"trial.1.0f225a125f0d811bc7.0","case_digest":"8072beed95ad","input":"yes","expected":"yes","output":"yes","reason":"","code":"","verdicts":{"exact_match":{"status":"passed","score":1.0,"reason":""}},"steps":[{"seq":1,"kind":"model","name":"mock","node":"echo","input":"yes","output":"yes","failed":false}],"cost":0.0,"tokens":2,"calls":1,"reused_calls":0,"seconds":0.008121308999761823}');
INSERT INTO public.stretto_formats VALUES ('evaluations', 1);
SELECT pg_catalog.setval('public.stretto_evaluations_documents_rowid_seq', 28, true);
SELECT pg_catalog.setval('public.stretto_evaluations_items_rowid_seq', 9, true);
ALTER TABLE ONLY public.stretto_evaluations_documents
    ADD CONSTRAINT stretto_evaluations_documents_id_kind_key UNIQUE (id, kind);
ALTER TABLE ONLY public.stretto_evaluations_documents
    ADD CONSTRAINT stretto_evaluations_documents_pkey PRIMARY KEY (rowid);
ALTER TABLE ONLY public.stretto_evaluations_items
    ADD CONSTRAINT stretto_evaluations_items_owner_kind_id_key UNIQUE (owner, kind, id);
ALTER TABLE ONLY public.stretto_evaluations_items
    ADD CONSTRAINT stretto_evaluations_items_pkey PRIMARY KEY (rowid);
ALTER TABLE ONLY public.stretto_formats
    ADD CONSTRAINT stretto_formats_pkey PRIMARY KEY (name);
CREATE INDEX stretto_evaluations_documents_in_order ON public.stretto_evaluations_documents USING btree (kind, rowid);
CREATE INDEX stretto_evaluations_items_in_order ON public.stretto_evaluations_items USING btree (owner, kind, rowid);
