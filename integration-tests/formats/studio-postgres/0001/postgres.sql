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
CREATE SCHEMA stretto_journal;
CREATE SCHEMA stretto_studio;
CREATE FUNCTION stretto_journal.note_change() RETURNS trigger
    LANGUAGE plpgsql
    AS $$ BEGIN
    INSERT INTO stretto_journal.changes VALUES (coalesce(new.id, old.id))
    ON CONFLICT (id) DO UPDATE SET number = NULL;
    RETURN NULL;
END $$;
CREATE FUNCTION stretto_journal.number_changes() RETURNS void
    LANGUAGE plpgsql
    SET search_path TO 'stretto_journal'
    AS $$ BEGIN
    IF EXISTS (SELECT FROM changes WHERE number IS NULL) THEN
        PERFORM pg_advisory_xact_lock(1400140394, 2);
        -- Never below the clock, so that a cursor from before a restore lies before all that follows.
        PERFORM setval('change_numbers', greatest(
            nextval('change_numbers'), (extract(epoch FROM clock_timestamp()) * 1e6)::bigint));
        UPDATE changes SET number = nextval('change_numbers') WHERE id = ANY (ARRAY(
            SELECT id FROM changes WHERE number IS NULL LIMIT 10000 FOR UPDATE SKIP LOCKED));
    END IF;
END $$;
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
CREATE TABLE public.stretto_gateway_keys (
    hash bytea NOT NULL,
    id text COLLATE pg_catalog."C",
    name text COLLATE pg_catalog."C",
    data bytea
);
CREATE TABLE public.stretto_gateway_secrets (
    name text NOT NULL COLLATE pg_catalog."C",
    value bytea
);
CREATE TABLE public.stretto_gateway_usage (
    key_id text NOT NULL COLLATE pg_catalog."C",
    day text NOT NULL COLLATE pg_catalog."C",
    model text NOT NULL COLLATE pg_catalog."C",
    calls bigint,
    input_tokens bigint,
    output_tokens bigint,
    cost double precision,
    unpriced bigint
);
CREATE SEQUENCE stretto_journal.change_numbers
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
CREATE TABLE stretto_journal.changes (
    id bytea NOT NULL,
    number bigint
);
CREATE TABLE stretto_journal.entries (
    slot bigint NOT NULL,
    body bytea NOT NULL,
    crc bigint NOT NULL,
    hides bigint
);
CREATE TABLE stretto_journal.format (
    version integer NOT NULL
);
CREATE TABLE stretto_journal.messages (
    slot bigint NOT NULL,
    run bytea NOT NULL,
    "user" bytea,
    body bytea NOT NULL,
    crc bigint NOT NULL
);
CREATE SEQUENCE stretto_journal.run_keys
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
CREATE TABLE stretto_journal.runs (
    key bigint NOT NULL,
    epoch bigint NOT NULL,
    status bytea NOT NULL,
    updated double precision NOT NULL,
    id bytea NOT NULL,
    name bytea NOT NULL,
    thread bytea,
    "user" bytea,
    parent bytea,
    body bytea NOT NULL,
    crc bigint NOT NULL,
    executor bigint DEFAULT (current_setting('stretto.executor'::text))::bigint
);
CREATE TABLE stretto_journal.threads (
    key bigint NOT NULL,
    name bytea NOT NULL,
    holder bigint,
    length bigint NOT NULL
);
ALTER TABLE stretto_journal.threads ALTER COLUMN key ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME stretto_journal.threads_key_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE stretto_studio.agent_pins (
    version_id text NOT NULL,
    agent_version_id text NOT NULL
);
CREATE TABLE stretto_studio.agent_versions (
    id text NOT NULL,
    project_id text NOT NULL,
    agent_id text NOT NULL,
    number integer,
    hash text NOT NULL,
    definition json NOT NULL,
    created_by text NOT NULL,
    note text NOT NULL,
    created double precision NOT NULL
);
CREATE TABLE stretto_studio.agents (
    id text NOT NULL,
    project_id text NOT NULL,
    name text NOT NULL,
    version integer,
    published text,
    removed boolean NOT NULL,
    created double precision NOT NULL,
    updated double precision NOT NULL
);
CREATE TABLE stretto_studio.alembic_version (
    version_num character varying(32) NOT NULL
);
CREATE TABLE stretto_studio.case_results (
    evaluation text NOT NULL,
    "position" integer NOT NULL,
    repeat integer NOT NULL,
    measurement_id text NOT NULL,
    key text NOT NULL,
    status text NOT NULL,
    score double precision
);
CREATE TABLE stretto_studio.dataset_cases (
    dataset_id text NOT NULL,
    version integer NOT NULL,
    "position" integer NOT NULL,
    key text NOT NULL,
    words text NOT NULL,
    data json NOT NULL
);
CREATE TABLE stretto_studio.dataset_versions (
    id text NOT NULL,
    dataset_id text NOT NULL,
    number integer NOT NULL,
    hash text NOT NULL,
    cases integer NOT NULL,
    splits json NOT NULL,
    created_by text NOT NULL,
    created double precision NOT NULL
);
CREATE TABLE stretto_studio.datasets (
    id text NOT NULL,
    project_id text NOT NULL,
    name text NOT NULL,
    description text NOT NULL,
    cases integer NOT NULL,
    last_position integer NOT NULL,
    version integer,
    edited boolean NOT NULL,
    bundle text,
    created double precision NOT NULL,
    updated double precision NOT NULL
);
CREATE TABLE stretto_studio.drafts (
    project_id text NOT NULL,
    data json NOT NULL,
    text json NOT NULL,
    grants json NOT NULL,
    issues json NOT NULL
);
CREATE TABLE stretto_studio.erasures (
    project_id text NOT NULL,
    kind text NOT NULL,
    name text NOT NULL
);
CREATE TABLE stretto_studio.evaluator_revisions (
    id text NOT NULL,
    evaluator_id text NOT NULL,
    number integer NOT NULL,
    hash text NOT NULL,
    config json NOT NULL,
    created_by text NOT NULL,
    created double precision NOT NULL
);
CREATE TABLE stretto_studio.evaluators (
    id text NOT NULL,
    project_id text NOT NULL,
    name text NOT NULL,
    description text NOT NULL,
    kind text NOT NULL,
    revision integer NOT NULL,
    config json NOT NULL,
    bundle text,
    created double precision NOT NULL,
    updated double precision NOT NULL
);
CREATE TABLE stretto_studio.jobs (
    seq bigint NOT NULL,
    kind text NOT NULL,
    subject_id text NOT NULL,
    taken boolean NOT NULL,
    created double precision NOT NULL
);
CREATE SEQUENCE stretto_studio.jobs_seq_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE stretto_studio.jobs_seq_seq OWNED BY stretto_studio.jobs.seq;
CREATE TABLE stretto_studio.measurement_pins (
    measurement_id text NOT NULL,
    number integer NOT NULL,
    workflow_version_id text,
    dataset_version_id text,
    evaluator_revision_id text
);
CREATE TABLE stretto_studio.measurements (
    id text NOT NULL,
    project_id text NOT NULL,
    kind text NOT NULL,
    name text NOT NULL,
    status text NOT NULL,
    reason text NOT NULL,
    epoch integer NOT NULL,
    workflow_id text NOT NULL,
    dataset_id text NOT NULL,
    simulated boolean NOT NULL,
    pins json NOT NULL,
    progress json NOT NULL,
    summary json NOT NULL,
    promotion json,
    request json NOT NULL,
    given json NOT NULL,
    key_id text,
    created_by text NOT NULL,
    created double precision NOT NULL,
    started double precision,
    ended double precision
);
CREATE TABLE stretto_studio.members (
    project_id text NOT NULL,
    user_id text NOT NULL,
    role text NOT NULL,
    created double precision NOT NULL
);
CREATE TABLE stretto_studio.projects (
    id text NOT NULL,
    name text NOT NULL,
    description text NOT NULL,
    file text,
    created double precision NOT NULL
);
CREATE TABLE stretto_studio.run_agents (
    run_id text NOT NULL,
    agent text NOT NULL,
    shelf text NOT NULL,
    created double precision NOT NULL
);
CREATE TABLE stretto_studio.run_feed (
    id integer NOT NULL,
    cursor bigint NOT NULL,
    revision bigint NOT NULL
);
CREATE SEQUENCE stretto_studio.run_feed_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE stretto_studio.run_feed_id_seq OWNED BY stretto_studio.run_feed.id;
CREATE TABLE stretto_studio.run_questions (
    run_id text NOT NULL,
    id text NOT NULL,
    project_id text NOT NULL,
    state text NOT NULL,
    question json NOT NULL,
    asked double precision NOT NULL,
    answer json,
    decision text,
    answered_by text,
    answered double precision
);
CREATE TABLE stretto_studio.run_requests (
    run_id text NOT NULL,
    data json NOT NULL
);
CREATE TABLE stretto_studio.run_signals (
    run_id text NOT NULL,
    watched double precision NOT NULL,
    progress json
);
CREATE TABLE stretto_studio.runs (
    id text NOT NULL,
    project_id text NOT NULL,
    shelf text NOT NULL,
    evaluation_id text,
    workflow text NOT NULL,
    workflow_id text,
    version_id text,
    version integer,
    source text NOT NULL,
    simulated boolean NOT NULL,
    title text NOT NULL,
    search bytea NOT NULL,
    thread text,
    line text,
    turn bigint,
    fork_of text,
    retry_of text,
    origin text,
    created_by text,
    key_id text,
    idempotency_key text,
    status text NOT NULL,
    managed boolean NOT NULL,
    cancelling boolean NOT NULL,
    mirrored double precision,
    resumes double precision,
    error text,
    counted bigint NOT NULL,
    step_count bigint NOT NULL,
    calls bigint NOT NULL,
    input_tokens bigint NOT NULL,
    output_tokens bigint NOT NULL,
    unpriced_calls bigint NOT NULL,
    cost double precision NOT NULL,
    revision bigint NOT NULL,
    created double precision NOT NULL,
    started double precision,
    ended double precision
);
CREATE TABLE stretto_studio.sessions (
    token_hash text NOT NULL,
    user_id text,
    key_id text,
    ticket boolean NOT NULL,
    expires double precision NOT NULL
);
CREATE TABLE stretto_studio.sign_in_attempts (
    subject text NOT NULL,
    attempts integer NOT NULL,
    expires double precision NOT NULL
);
CREATE TABLE stretto_studio.spend (
    project_id text NOT NULL,
    seconds integer NOT NULL,
    start bigint NOT NULL,
    workflow text NOT NULL,
    agent text NOT NULL,
    model text NOT NULL,
    calls bigint NOT NULL,
    input_tokens bigint NOT NULL,
    output_tokens bigint NOT NULL,
    unpriced_calls bigint NOT NULL,
    cost double precision NOT NULL
);
CREATE TABLE stretto_studio.threads (
    project_id text NOT NULL,
    simulated boolean NOT NULL,
    name text NOT NULL,
    title text,
    run_id text NOT NULL,
    workflow text NOT NULL,
    workflow_id text,
    updated double precision NOT NULL
);
CREATE TABLE stretto_studio.users (
    id text NOT NULL,
    email text NOT NULL,
    name text NOT NULL,
    admin boolean NOT NULL,
    password_hash text,
    identity text,
    created double precision NOT NULL
);
CREATE TABLE stretto_studio.workflow_versions (
    id text NOT NULL,
    project_id text NOT NULL,
    workflow_id text NOT NULL,
    number integer,
    hash text NOT NULL,
    name text NOT NULL,
    blueprint json NOT NULL,
    text json NOT NULL,
    layout json NOT NULL,
    agent_versions json NOT NULL,
    created_by text NOT NULL,
    note text NOT NULL,
    created double precision NOT NULL
);
CREATE TABLE stretto_studio.workflows (
    id text NOT NULL,
    project_id text NOT NULL,
    name text NOT NULL,
    version integer,
    published text,
    removed boolean NOT NULL,
    text json NOT NULL,
    entries json NOT NULL,
    layout json NOT NULL,
    created double precision NOT NULL,
    updated double precision NOT NULL
);
ALTER TABLE ONLY stretto_studio.jobs ALTER COLUMN seq SET DEFAULT nextval('stretto_studio.jobs_seq_seq'::regclass);
ALTER TABLE ONLY stretto_studio.run_feed ALTER COLUMN id SET DEFAULT nextval('stretto_studio.run_feed_id_seq'::regclass);
INSERT INTO public.stretto_evaluations_documents OVERRIDING SYSTEM VALUE VALUES (1, 'studio-stop', 'project:prj_ee84d22758b9baec.eval_691ffe2cf05a6681', '{"stop":false}');
INSERT INTO public.stretto_evaluations_documents OVERRIDING SYSTEM VALUE VALUES (2, 'studio-salt', 'project:prj_ee84d22758b9baec.eval_691ffe2cf05a6681', '{"value":"996786"}');
INSERT INTO public.stretto_evaluations_documents OVERRIDING SYSTEM VALUE VALUES (3, 'studio-spend', 'project:prj_ee84d22758b9baec.eval_691ffe2cf05a6681', '{"runs":2,"calls":2,"tokens":15,"cost":0.0,"seconds":0.17578998399949342,"helper_tokens":0}');
INSERT INTO public.stretto_evaluations_documents OVERRIDING SYSTEM VALUE VALUES (4, 'studio-evaluation', 'project:prj_ee84d22758b9baec.eval_691ffe2cf05a6681', '{"format":"stretto-evaluation","version":1,"passed":1,"failed":1,"errors":0,"skipped":0,"pass_rate":0.5,"score":0.5,"score_interval":[0.09453120573423074,0.9054687942657692],"evaluator_scores":{"has it":0.5},"cost":0.0,"tokens":7.5,"seconds":0.08407243300007394,"seconds_p95":0.09006982699975197,"calls":2,"reused_calls":0,"unpriced":[],"id":"eval_691ffe2cf05a6681","name":"reply","status":"completed","stopped_because":"","pins":{"definition":"a75aaf4eb305","dataset":"deb309789142975b","split":null,"evaluators":{"has it":"ec56a4d3042e"},"repeats":1,"setup":{}},"dataset":"words","planned_runs":2,"spent":{"runs":2,"calls":2,"tokens":15,"cost":0.0,"seconds":0.17578998399949342,"helper_tokens":0},"created":1798898498.7445312}');
INSERT INTO public.stretto_evaluations_items OVERRIDING SYSTEM VALUE VALUES (1, 'project:prj_ee84d22758b9baec.eval_691ffe2cf05a6681', 'result', '0.3b98e3c88e9e', '{"key":"3b98e3c88e9e","repeat":0,"status":"passed","score":1.0,"run_id":"eval_691ffe2cf05a6681.996786125f0d811bc7.0","case_digest":"8072beed95ad","input":"yes","expected":"yes","output":"[mock] yes","reason":"","code":"","verdicts":{"has it":{"status":"passed","score":1.0,"reason":""}},"steps":[{"seq":1,"kind":"model","name":"mock:echo","node":"clerk","input":"yes","output":"[mock] yes","failed":false}],"cost":0.0,"tokens":8,"calls":1,"reused_calls":0,"seconds":0.09006982699975197}');
INSERT INTO public.stretto_evaluations_items OVERRIDING SYSTEM VALUE VALUES (2, 'project:prj_ee84d22758b9baec.eval_691ffe2cf05a6681', 'result', '0.129ca177d2d3', '{"key":"129ca177d2d3","repeat":0,"status":"failed","score":0.0,"run_id":"eval_691ffe2cf05a6681.99678624e96e5d5e05.0","case_digest":"d0be04361790","input":"no","expected":"yes","output":"[mock] no","reason":"The answer must contain: yes","code":"","verdicts":{"has it":{"status":"failed","score":0.0,"reason":"The answer must contain: yes"}},"steps":[{"seq":1,"kind":"model","name":"mock:echo","node":"clerk","input":"no","output":"[mock] no","failed":false}],"cost":0.0,"tokens":7,"calls":1,"reused_calls":0,"seconds":0.07807503900039592}');
INSERT INTO public.stretto_formats VALUES ('gateway', 1);
INSERT INTO public.stretto_formats VALUES ('evaluations', 1);
INSERT INTO public.stretto_gateway_secrets VALUES ('signing', '\316\366\035\2718Q\024Z\003\177\\}I\351\230\010\333\015\356(\020\256V#Nw\321\304\010\203\325\210');
INSERT INTO public.stretto_gateway_usage VALUES ('owner', '2027-01-02', 'mock:echo', 3, 13, 9, 0, 0);
INSERT INTO stretto_journal.changes VALUES ('run_f8bf43475fe7e59f', 1798898498347864);
INSERT INTO stretto_journal.changes VALUES ('run_2d64cf02c85daf5c', 1798898498501086);
INSERT INTO stretto_journal.changes VALUES ('eval_691ffe2cf05a6681.996786125f0d811bc7.0', 1798898498910357);
INSERT INTO stretto_journal.changes VALUES ('eval_691ffe2cf05a6681.99678624e96e5d5e05.0', 1798898498910358);
INSERT INTO stretto_journal.entries VALUES (4294967297, '["done","r/c91085f0ee592a5a/71591ee6c03315ea/5eb2a94037c75bdd","model","mock:echo","reply/clerk",1798898498.287532,1798898498.2879555,false,false,{"input_tokens":4,"output_tokens":3,"cache_read_tokens":0,"cache_write_tokens":0,"reasoning_tokens":0,"cost":0.0,"calls":1,"estimated":true}]\012[{"role":"system","content":"Reply briefly."},{"role":"user","content":"A1"}]\012{"message":{"role":"assistant","content":"[mock] A1"},"usage":{"input_tokens":4,"output_tokens":3,"cache_read_tokens":0,"cache_write_tokens":0,"reasoning_tokens":0,"cost":0.0,"calls":1,"estimated":true},"finish_reason":"stop","model":"mock:echo","response_id":""}', 402213952, NULL);
INSERT INTO stretto_journal.entries VALUES (12884901889, '["done","r/7aa1707eb79052a8/691478e397aade47/644dea80a4acdf52","model","mock:echo","reply/clerk",1798898498.8306036,1798898498.8308454,false,false,{"input_tokens":5,"output_tokens":3,"cache_read_tokens":0,"cache_write_tokens":0,"reasoning_tokens":0,"cost":0.0,"calls":1,"estimated":true}]\012[{"role":"system","content":"Reply briefly."},{"role":"user","content":"yes"}]\012{"message":{"role":"assistant","content":"[mock] yes"},"usage":{"input_tokens":5,"output_tokens":3,"cache_read_tokens":0,"cache_write_tokens":0,"reasoning_tokens":0,"cost":0.0,"calls":1,"estimated":true},"finish_reason":"stop","model":"mock:echo","response_id":""}', 191557, NULL);
INSERT INTO stretto_journal.entries VALUES (17179869185, '["done","r/94d66368dd13a5a1/ae119bdbb703b1fc/c2d2b67dc0ce0292","model","mock:echo","reply/clerk",1798898498.8350163,1798898498.8352087,false,false,{"input_tokens":4,"output_tokens":3,"cache_read_tokens":0,"cache_write_tokens":0,"reasoning_tokens":0,"cost":0.0,"calls":1,"estimated":true}]\012[{"role":"system","content":"Reply briefly."},{"role":"user","content":"no"}]\012{"message":{"role":"assistant","content":"[mock] no"},"usage":{"input_tokens":4,"output_tokens":3,"cache_read_tokens":0,"cache_write_tokens":0,"reasoning_tokens":0,"cost":0.0,"calls":1,"estimated":true},"finish_reason":"stop","model":"mock:echo","response_id":""}', 454152746, NULL);
INSERT INTO stretto_journal.format VALUES (1);
INSERT INTO stretto_journal.runs VALUES (1, 1, 'completed', 1798898498.2927256, 'run_f8bf43475fe7e59f', 'reply', NULL, NULL, NULL, '{"id":"run_f8bf43475fe7e59f","name":"reply","input":"A1","definition":{"reply.pattern":"74442265e84f","reply.members":"163d08c889e0","clerk.prompt":"c42fda7d69bc","clerk.model":"ac6ba5c28248","clerk.settings":"df85725c297c","clerk.output_type":"df75a12623cb"},"labels":{"stretto.project":"prj_ee84d22758b9baec","stretto.key":"owner","stretto.server":{"mode":"real"}},"status":"completed","pending":[],"output":"[mock] A1","result":{"messages":[{"role":"assistant","content":"[mock] A1","name":"clerk"}],"metadata":{"stages":1,"stage_names":["clerk"],"pattern_type":"pipeline"},"duration_seconds":0.005391515000155778,"parsed_by":null},"usage":{"input_tokens":4,"output_tokens":3,"cache_read_tokens":0,"cache_write_tokens":0,"reasoning_tokens":0,"cost":0.0,"calls":1,"estimated":true},"created":1798898498.2594717,"updated":1798898498.2927256}', 4045764983, NULL);
INSERT INTO stretto_journal.runs VALUES (2, 1, 'waiting', 1798898498.477542, 'run_2d64cf02c85daf5c', 'pay', NULL, NULL, NULL, '{"id":"run_2d64cf02c85daf5c","name":"pay","input":"A1","definition":{"pay.pattern":"40849d036acd","pay.nodes":"bdbb85b2d375","pay.state":"debf8cd73702","pay.keys":"a004a4779e23","pay.interrupts":"f48212d320c4","pay.edges":"0a1d650f67ca","pay.nodes.paid":"1b762d1fbad4","pay.nodes.paid.tools.refund":"688c7950015b","pay.nodes.paid.tools.refund.approval":"9341a415eec8","pay.output":"e0056144ae1e","pay.nodes.paid.rules":"14e50b082646"},"labels":{"stretto.project":"prj_ee84d22758b9baec","stretto.key":"owner","stretto.server":{"mode":"real"}},"status":"waiting","pending":[{"id":"qa99540a0abde","kind":"approval","prompt":"Approve refund({\\"order\\":\\"A1\\"})?","data":null,"tool":"refund","arguments":{"order":"A1"},"path":"pay/refund","address":"r/c2ed367fa4f79859/447bb041cbbcc9f8/11ebb9f69b6aac30/f605f04bcd52ecb9"}],"usage":{"input_tokens":0,"output_tokens":0,"cache_read_tokens":0,"cache_write_tokens":0,"reasoning_tokens":0,"cost":0.0,"calls":0,"estimated":false},"created":1798898498.4726348,"updated":1798898498.477542}', 1473687312, NULL);
INSERT INTO stretto_journal.runs VALUES (3, 1, 'completed', 1798898498.8521955, 'eval_691ffe2cf05a6681.996786125f0d811bc7.0', 'reply', NULL, NULL, NULL, '{"id":"eval_691ffe2cf05a6681.996786125f0d811bc7.0","name":"reply","input":"yes","definition":{"reply.pattern":"74442265e84f","reply.members":"163d08c889e0","clerk.prompt":"c42fda7d69bc","clerk.model":"ac6ba5c28248","clerk.settings":"df85725c297c","clerk.output_type":"df75a12623cb"},"labels":{"stretto.project":"prj_ee84d22758b9baec","stretto.server":{"mode":"real"},"stretto.key":"owner","stretto.evaluation":"eval_691ffe2cf05a6681","stretto.case":"3b98e3c88e9e"},"status":"completed","pending":[],"output":"[mock] yes","result":{"messages":[{"role":"assistant","content":"[mock] yes","name":"clerk"}],"metadata":{"stages":1,"stage_names":["clerk"],"pattern_type":"pipeline"},"duration_seconds":0.021670438000001013,"parsed_by":null},"usage":{"input_tokens":5,"output_tokens":3,"cache_read_tokens":0,"cache_write_tokens":0,"reasoning_tokens":0,"cost":0.0,"calls":1,"estimated":true},"created":1798898498.7950606,"updated":1798898498.8521955}', 1277386782, NULL);
INSERT INTO stretto_journal.runs VALUES (4, 1, 'completed', 1798898498.8702567, 'eval_691ffe2cf05a6681.99678624e96e5d5e05.0', 'reply', NULL, NULL, NULL, '{"id":"eval_691ffe2cf05a6681.99678624e96e5d5e05.0","name":"reply","input":"no","definition":{"reply.pattern":"74442265e84f","reply.members":"163d08c889e0","clerk.prompt":"c42fda7d69bc","clerk.model":"ac6ba5c28248","clerk.settings":"df85725c297c","clerk.output_type":"df75a12623cb"},"labels":{"stretto.project":"prj_ee84d22758b9baec","stretto.server":{"mode":"real"},"stretto.key":"owner","stretto.evaluation":"eval_691ffe2cf05a6681","stretto.case":"129ca177d2d3"},"status":"completed","pending":[],"output":"[mock] no","result":{"messages":[{"role":"assistant","content":"[mock] no","name":"clerk"}],"metadata":{"stages":1,"stage_names":["clerk"],"pattern_type":"pipeline"},"duration_seconds":0.03526069799954712,"parsed_by":null},"usage":{"input_tokens":4,"output_tokens":3,"cache_read_tokens":0,"cache_write_tokens":0,"reasoning_tokens":0,"cost":0.0,"calls":1,"estimated":true},"created":1798898498.8153331,"updated":1798898498.8702567}', 1588320140, NULL);
INSERT INTO stretto_studio.agent_pins VALUES ('ver_251263f8ac365949', 'ver_4b7c7f485b060af8');
INSERT INTO stretto_studio.agent_pins VALUES ('ver_dff57603d9caa92d', 'ver_0eb6399957c8dcd3');
INSERT INTO stretto_studio.agent_versions VALUES ('ver_4b7c7f485b060af8', 'prj_ee84d22758b9baec', 'agt_cda02fe7b30db7c6', 1, '38597eaa4357c91ff31f64420921ea76', '{"prompt": "Reply."}', 'owner', 'Imported.', 1798898497.3824458);
INSERT INTO stretto_studio.agent_versions VALUES ('ver_0eb6399957c8dcd3', 'prj_ee84d22758b9baec', 'agt_cda02fe7b30db7c6', 2, '7e2ae44ccf306d06aa318d095f7efe40', '{"prompt": "Reply briefly."}', 'owner', 'Shorter', 1798898498.1774104);
INSERT INTO stretto_studio.agents VALUES ('agt_cda02fe7b30db7c6', 'prj_ee84d22758b9baec', 'clerk', 2, '511731c242d0c7da99db320bd76aabda', false, 1798898497.3549876, 1798898498.1778698);
INSERT INTO stretto_studio.alembic_version VALUES ('0001');
INSERT INTO stretto_studio.case_results VALUES ('eval_691ffe2cf05a6681', 1, 0, 'eval_691ffe2cf05a6681', '3b98e3c88e9e', 'passed', 1);
INSERT INTO stretto_studio.case_results VALUES ('eval_691ffe2cf05a6681', 2, 0, 'eval_691ffe2cf05a6681', '129ca177d2d3', 'failed', 0);
INSERT INTO stretto_studio.dataset_cases VALUES ('ds_dcc9eb4b8f9d1eb8', 0, 1, '3b98e3c88e9e', '3b98e3c88e9e
yes
yes', '{"key": "3b98e3c88e9e", "input": "yes", "expected": "yes"}');
INSERT INTO stretto_studio.dataset_cases VALUES ('ds_dcc9eb4b8f9d1eb8', 0, 2, '129ca177d2d3', '129ca177d2d3
no
yes', '{"key": "129ca177d2d3", "input": "no", "expected": "yes"}');
INSERT INTO stretto_studio.dataset_cases VALUES ('ds_dcc9eb4b8f9d1eb8', 1, 2, '129ca177d2d3', '129ca177d2d3
no
yes', '{"key": "129ca177d2d3", "input": "no", "expected": "yes"}');
INSERT INTO stretto_studio.dataset_cases VALUES ('ds_dcc9eb4b8f9d1eb8', 1, 1, '3b98e3c88e9e', '3b98e3c88e9e
yes
yes', '{"key": "3b98e3c88e9e", "input": "yes", "expected": "yes"}');
INSERT INTO stretto_studio.dataset_versions VALUES ('dsv_e907a36e34de7ded', 'ds_dcc9eb4b8f9d1eb8', 1, 'deb309789142975b', 2, '{"train": 1, "validation": 0, "held_out": 1}', 'owner', 1798898498.6425638);
INSERT INTO stretto_studio.datasets VALUES ('ds_dcc9eb4b8f9d1eb8', 'prj_ee84d22758b9baec', 'words', '', 2, 2, 1, false, NULL, 1798898498.538817, 1798898498.562055);
INSERT INTO stretto_studio.drafts VALUES ('prj_ee84d22758b9baec', '{"api_version": "stretto/v1", "metadata": {"name": "desk"}, "agents": {"clerk": {"prompt": "Reply briefly."}}, "workflows": {"reply": {"pattern": "single", "agents": {"agent": "clerk"}}, "pay": {"pattern": "graph", "graph": {"nodes": {"paid": {"tool": "refund", "arguments": {"order": "{{ input }}"}}}}}}}', '"api_version: stretto/v1\nmetadata: {name: desk}\nagents:\n  clerk: {prompt: Reply.} # a comment that drafts keep\nworkflows:\n  reply: {pattern: single, agents: {agent: clerk}}\n  pay:\n    pattern: graph\n    graph:\n      nodes:\n        paid: {tool: refund, arguments: {order: \"{{ input }}\"}}\n"', '[]', '[]');
INSERT INTO stretto_studio.evaluator_revisions VALUES ('rev_aff7c69550b60f69', 'evr_2f873540577ecee4', 1, 'de7b3272d1b98c89', '{"text": [], "ignore_case": true}', 'owner', 1798898498.592492);
INSERT INTO stretto_studio.evaluators VALUES ('evr_2f873540577ecee4', 'prj_ee84d22758b9baec', 'has it', '', 'contains', 1, '{"text": [], "ignore_case": true}', NULL, 1798898498.5854273, 1798898498.585428);
INSERT INTO stretto_studio.jobs VALUES (3, 'evaluation', 'eval_691ffe2cf05a6681', true, 1798898498.6670036);
INSERT INTO stretto_studio.measurement_pins VALUES ('eval_691ffe2cf05a6681', 0, 'ver_dff57603d9caa92d', NULL, NULL);
INSERT INTO stretto_studio.measurement_pins VALUES ('eval_691ffe2cf05a6681', 1, NULL, NULL, 'rev_aff7c69550b60f69');
INSERT INTO stretto_studio.measurement_pins VALUES ('eval_691ffe2cf05a6681', 2, NULL, 'dsv_e907a36e34de7ded', NULL);
INSERT INTO stretto_studio.measurements VALUES ('eval_691ffe2cf05a6681', 'prj_ee84d22758b9baec', 'evaluation', 'reply on words', 'completed', '', 1, 'wf_d7685bc1e55e4db2', 'ds_dcc9eb4b8f9d1eb8', false, '{"workflow": {"id": "wf_d7685bc1e55e4db2", "name": "reply", "version_id": "ver_dff57603d9caa92d", "version": 2, "hash": "8b090a90496bc585db8264188383363d"}, "dataset": {"id": "ds_dcc9eb4b8f9d1eb8", "name": "words", "version_id": "dsv_e907a36e34de7ded", "version": 1, "hash": "deb309789142975b", "cases": 2}, "evaluators": [{"id": "evr_2f873540577ecee4", "name": "has it", "kind": "contains", "revision_id": "rev_aff7c69550b60f69", "revision": 1, "hash": "de7b3272d1b98c89"}]}', '{"done": 2, "total": 2, "passed": 1, "failed": 1, "errors": 0, "skipped": 0, "current": ""}', '{"spent": {"runs": 2, "calls": 2, "tokens": 15, "cost": 0.0, "seconds": 0.17578998399949342, "helper_tokens": 0}, "metrics": {"passed": 1, "failed": 1, "errors": 0, "skipped": 0, "pass_rate": 0.5, "score": 0.5, "score_interval": [0.09453120573423074, 0.9054687942657692], "evaluator_scores": {"has it": 0.5}, "cost": 0.0, "tokens": 7.5, "seconds": 0.08407243300007394, "seconds_p95": 0.09006982699975197, "calls": 2, "reused_calls": 0, "unpriced": []}}', NULL, '{"name": null, "workflow": "reply", "version": null, "draft": false, "dataset": "ds_dcc9eb4b8f9d1eb8", "dataset_version": null, "evaluators": ["evr_2f873540577ecee4"], "bundle": null, "evaluation": null, "repeats": 1, "concurrency": 8, "timeout": 600, "allow_tools": [], "tool_results": {}, "ceilings": {"runs": null, "tokens": null, "cost": null, "seconds": null}, "simulate": false, "split": null, "reuse": false}', '{"providers": {}}', 'owner', 'owner', 1798898498.6717365, 1798898498.6886003, 1798898499.0536184);
INSERT INTO stretto_studio.members VALUES ('prj_ee84d22758b9baec', 'usr_a5b49abb9212b58b', 'editor', 1798898498.0386317);
INSERT INTO stretto_studio.projects VALUES ('default', 'Default', '', NULL, 1798898497.2535856);
INSERT INTO stretto_studio.projects VALUES ('prj_ee84d22758b9baec', 'desk', '', NULL, 1798898497.3354876);
INSERT INTO stretto_studio.run_agents VALUES ('run_f8bf43475fe7e59f', 'clerk', 'prj_ee84d22758b9baec', 1798898498.206587);
INSERT INTO stretto_studio.run_agents VALUES ('eval_691ffe2cf05a6681.996786125f0d811bc7.0', 'clerk', 'prj_ee84d22758b9baec/eval_691ffe2cf05a6681', 1798898498.7950606);
INSERT INTO stretto_studio.run_agents VALUES ('eval_691ffe2cf05a6681.99678624e96e5d5e05.0', 'clerk', 'prj_ee84d22758b9baec/eval_691ffe2cf05a6681', 1798898498.8153331);
INSERT INTO stretto_studio.run_feed VALUES (1, 1798898498910358, 9);
INSERT INTO stretto_studio.run_questions VALUES ('run_2d64cf02c85daf5c', 'qa99540a0abde', 'prj_ee84d22758b9baec', 'open', '{"id": "qa99540a0abde", "kind": "approval", "prompt": "Approve refund({\"order\":\"A1\"})?", "data": null, "tool": "refund", "arguments": {"order": "A1"}, "path": "pay/refund", "address": "r/c2ed367fa4f79859/447bb041cbbcc9f8/11ebb9f69b6aac30/f605f04bcd52ecb9"}', 1798898498.477542, NULL, NULL, NULL, NULL);
INSERT INTO stretto_studio.run_requests VALUES ('run_f8bf43475fe7e59f', '{"format": 1, "input": "A1", "thread": null, "user": null, "shown_user": null, "edit": null, "launch": null, "limits": {"budget": null, "max_seconds": 21600.0, "max_steps": 100000, "max_model_calls": 20000, "max_tool_calls": 20000}, "hash": "8b090a90496bc585db8264188383363d", "models": {"clerk": "mock:echo"}, "engine": "stretto-patterns 0.1.0", "sent": null}');
INSERT INTO stretto_studio.run_requests VALUES ('run_2d64cf02c85daf5c', '{"format": 1, "input": "A1", "thread": null, "user": null, "shown_user": null, "edit": null, "launch": null, "limits": {"budget": null, "max_seconds": 21600.0, "max_steps": 100000, "max_model_calls": 20000, "max_tool_calls": 20000}, "hash": "bac6aa11c9dea6869ce08dbf0bde5764", "models": {}, "engine": "stretto-patterns 0.1.0", "sent": null}');
INSERT INTO stretto_studio.runs VALUES ('run_f8bf43475fe7e59f', 'prj_ee84d22758b9baec', 'prj_ee84d22758b9baec', NULL, 'reply', 'wf_d7685bc1e55e4db2', 'ver_dff57603d9caa92d', 2, 'api', false, 'A1', 'a1', NULL, NULL, 1, NULL, NULL, NULL, 'owner', 'owner', NULL, 'completed', false, false, 1798898498.2927256, NULL, NULL, 1, 1, 1, 4, 3, 0, 0, 3, 1798898498.206587, 1798898498.2594717, 1798898498.2927256);
INSERT INTO stretto_studio.runs VALUES ('run_2d64cf02c85daf5c', 'prj_ee84d22758b9baec', 'prj_ee84d22758b9baec', NULL, 'pay', 'wf_e82ffc2878f3a8f4', 'ver_d2653005148b9767', 1, 'api', false, 'A1', 'a1', NULL, NULL, 4, NULL, NULL, NULL, 'owner', 'owner', NULL, 'waiting', false, false, 1798898498.477542, NULL, NULL, 0, 0, 0, 0, 0, 0, 0, 5, 1798898498.4475226, 1798898498.4726348, NULL);
INSERT INTO stretto_studio.runs VALUES ('eval_691ffe2cf05a6681.996786125f0d811bc7.0', 'prj_ee84d22758b9baec', 'prj_ee84d22758b9baec/eval_691ffe2cf05a6681', 'eval_691ffe2cf05a6681', 'reply', 'wf_d7685bc1e55e4db2', NULL, NULL, 'evaluation', false, 'yes', 'yes', NULL, NULL, 6, NULL, NULL, NULL, 'owner', 'owner', NULL, 'completed', false, false, 1798898498.8521955, NULL, NULL, 1, 1, 1, 5, 3, 0, 0, 8, 1798898498.7950606, 1798898498.7950606, 1798898498.8521955);
INSERT INTO stretto_studio.runs VALUES ('eval_691ffe2cf05a6681.99678624e96e5d5e05.0', 'prj_ee84d22758b9baec', 'prj_ee84d22758b9baec/eval_691ffe2cf05a6681', 'eval_691ffe2cf05a6681', 'reply', 'wf_d7685bc1e55e4db2', NULL, NULL, 'evaluation', false, 'no', 'no', NULL, NULL, 7, NULL, NULL, NULL, 'owner', 'owner', NULL, 'completed', false, false, 1798898498.8702567, NULL, NULL, 1, 1, 1, 4, 3, 0, 0, 9, 1798898498.8153331, 1798898498.8153331, 1798898498.8702567);
INSERT INTO stretto_studio.spend VALUES ('prj_ee84d22758b9baec', 3600, 1798898400, 'reply', 'clerk', 'mock:echo', 3, 13, 9, 0, 0);
INSERT INTO stretto_studio.spend VALUES ('prj_ee84d22758b9baec', 86400, 1798848000, 'reply', 'clerk', 'mock:echo', 3, 13, 9, 0, 0);
INSERT INTO stretto_studio.users VALUES ('usr_a5b49abb9212b58b', 'editor@example.com', 'editor', false, '$argon2id$v=19$m=65536,t=3,p=4$XI4nTKnOpAdKE7oC1vYx4A$a0e4XmtgDEvpgb2Kz45T4n1mnmlgAhTFe9FytZNyZtE', NULL, 1798898497.9842603);
INSERT INTO stretto_studio.workflow_versions VALUES ('ver_251263f8ac365949', 'prj_ee84d22758b9baec', 'wf_d7685bc1e55e4db2', 1, '7f69352083b279634a1a32640c249b0e', 'reply', '{"api_version": "stretto/v1", "metadata": {"name": "desk"}, "agents": {"clerk": {"prompt": "Reply."}}, "workflows": {"reply": {"pattern": "single", "agents": {"agent": "clerk"}}}}', '"api_version: stretto/v1\nmetadata: {name: desk}\nagents:\n  clerk: {prompt: Reply.} # a comment that drafts keep\nworkflows:\n  reply: {pattern: single, agents: {agent: clerk}}\n"', '{}', '{"clerk": 1}', 'owner', 'Imported.', 1798898497.3918056);
INSERT INTO stretto_studio.workflow_versions VALUES ('ver_d2653005148b9767', 'prj_ee84d22758b9baec', 'wf_e82ffc2878f3a8f4', 1, 'bac6aa11c9dea6869ce08dbf0bde5764', 'pay', '{"api_version": "stretto/v1", "metadata": {"name": "desk"}, "agents": {}, "workflows": {"pay": {"pattern": "graph", "graph": {"nodes": {"paid": {"tool": "refund", "arguments": {"order": "{{ input }}"}}}}}}}', '"api_version: stretto/v1\nmetadata: {name: desk}\nagents: {}\nworkflows:\n  pay:\n    pattern: graph\n    graph:\n      nodes:\n        paid: {tool: refund, arguments: {order: \"{{ input }}\"}}\n"', '{}', '{}', 'owner', 'Imported.', 1798898497.3978283);
INSERT INTO stretto_studio.workflow_versions VALUES ('ver_dff57603d9caa92d', 'prj_ee84d22758b9baec', 'wf_d7685bc1e55e4db2', 2, '8b090a90496bc585db8264188383363d', 'reply', '{"api_version": "stretto/v1", "metadata": {"name": "desk"}, "agents": {"clerk": {"prompt": "Reply briefly."}}, "workflows": {"reply": {"pattern": "single", "agents": {"agent": "clerk"}}}}', '"api_version: stretto/v1\nmetadata: {name: desk}\nagents:\n  clerk: {prompt: Reply briefly.} # a comment that drafts keep\nworkflows:\n  reply: {pattern: single, agents: {agent: clerk}}\n"', '{}', '{"clerk": 2}', 'owner', 'Shorter', 1798898498.1816113);
INSERT INTO stretto_studio.workflows VALUES ('wf_e82ffc2878f3a8f4', 'prj_ee84d22758b9baec', 'pay', 1, 'bac6aa11c9dea6869ce08dbf0bde5764', false, '""', '[]', '{}', 1798898497.365451, 1798898497.3985603);
INSERT INTO stretto_studio.workflows VALUES ('wf_d7685bc1e55e4db2', 'prj_ee84d22758b9baec', 'reply', 2, '8b090a90496bc585db8264188383363d', false, '"api_version: stretto/v1\nmetadata: {name: desk}\nagents:\n  clerk: {prompt: Reply briefly.} # a comment that drafts keep\nworkflows:\n  reply: {pattern: single, agents: {agent: clerk}}\n"', '[["", "api_version"], ["", "metadata"], ["agents", "clerk"], ["workflows", "reply"]]', '{}', 1798898497.3622746, 1798898498.1822698);
SELECT pg_catalog.setval('public.stretto_evaluations_documents_rowid_seq', 10, true);
SELECT pg_catalog.setval('public.stretto_evaluations_items_rowid_seq', 2, true);
SELECT pg_catalog.setval('stretto_journal.change_numbers', 1798898498910358, true);
SELECT pg_catalog.setval('stretto_journal.run_keys', 4, true);
SELECT pg_catalog.setval('stretto_journal.threads_key_seq', 1, false);
SELECT pg_catalog.setval('stretto_studio.jobs_seq_seq', 3, true);
SELECT pg_catalog.setval('stretto_studio.run_feed_id_seq', 1, false);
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
ALTER TABLE ONLY public.stretto_gateway_keys
    ADD CONSTRAINT stretto_gateway_keys_id_key UNIQUE (id);
ALTER TABLE ONLY public.stretto_gateway_keys
    ADD CONSTRAINT stretto_gateway_keys_name_key UNIQUE (name);
ALTER TABLE ONLY public.stretto_gateway_keys
    ADD CONSTRAINT stretto_gateway_keys_pkey PRIMARY KEY (hash);
ALTER TABLE ONLY public.stretto_gateway_secrets
    ADD CONSTRAINT stretto_gateway_secrets_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.stretto_gateway_usage
    ADD CONSTRAINT stretto_gateway_usage_pkey PRIMARY KEY (key_id, day, model);
ALTER TABLE ONLY stretto_journal.changes
    ADD CONSTRAINT changes_number_key UNIQUE (number);
ALTER TABLE ONLY stretto_journal.changes
    ADD CONSTRAINT changes_pkey PRIMARY KEY (id);
ALTER TABLE ONLY stretto_journal.entries
    ADD CONSTRAINT entries_pkey PRIMARY KEY (slot);
ALTER TABLE ONLY stretto_journal.messages
    ADD CONSTRAINT messages_pkey PRIMARY KEY (slot);
ALTER TABLE ONLY stretto_journal.runs
    ADD CONSTRAINT runs_id_key UNIQUE (id);
ALTER TABLE ONLY stretto_journal.runs
    ADD CONSTRAINT runs_pkey PRIMARY KEY (key);
ALTER TABLE ONLY stretto_journal.threads
    ADD CONSTRAINT threads_name_key UNIQUE (name);
ALTER TABLE ONLY stretto_journal.threads
    ADD CONSTRAINT threads_pkey PRIMARY KEY (key);
ALTER TABLE ONLY stretto_studio.alembic_version
    ADD CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num);
ALTER TABLE ONLY stretto_studio.agent_pins
    ADD CONSTRAINT pk_agent_pins PRIMARY KEY (version_id, agent_version_id);
ALTER TABLE ONLY stretto_studio.agent_versions
    ADD CONSTRAINT pk_agent_versions PRIMARY KEY (id);
ALTER TABLE ONLY stretto_studio.agents
    ADD CONSTRAINT pk_agents PRIMARY KEY (id);
ALTER TABLE ONLY stretto_studio.case_results
    ADD CONSTRAINT pk_case_results PRIMARY KEY (evaluation, "position", repeat);
ALTER TABLE ONLY stretto_studio.dataset_cases
    ADD CONSTRAINT pk_dataset_cases PRIMARY KEY (dataset_id, version, "position");
ALTER TABLE ONLY stretto_studio.dataset_versions
    ADD CONSTRAINT pk_dataset_versions PRIMARY KEY (id);
ALTER TABLE ONLY stretto_studio.datasets
    ADD CONSTRAINT pk_datasets PRIMARY KEY (id);
ALTER TABLE ONLY stretto_studio.drafts
    ADD CONSTRAINT pk_drafts PRIMARY KEY (project_id);
ALTER TABLE ONLY stretto_studio.erasures
    ADD CONSTRAINT pk_erasures PRIMARY KEY (project_id, kind, name);
ALTER TABLE ONLY stretto_studio.evaluator_revisions
    ADD CONSTRAINT pk_evaluator_revisions PRIMARY KEY (id);
ALTER TABLE ONLY stretto_studio.evaluators
    ADD CONSTRAINT pk_evaluators PRIMARY KEY (id);
ALTER TABLE ONLY stretto_studio.jobs
    ADD CONSTRAINT pk_jobs PRIMARY KEY (seq);
ALTER TABLE ONLY stretto_studio.measurement_pins
    ADD CONSTRAINT pk_measurement_pins PRIMARY KEY (measurement_id, number);
ALTER TABLE ONLY stretto_studio.measurements
    ADD CONSTRAINT pk_measurements PRIMARY KEY (id);
ALTER TABLE ONLY stretto_studio.members
    ADD CONSTRAINT pk_members PRIMARY KEY (project_id, user_id);
ALTER TABLE ONLY stretto_studio.projects
    ADD CONSTRAINT pk_projects PRIMARY KEY (id);
ALTER TABLE ONLY stretto_studio.run_agents
    ADD CONSTRAINT pk_run_agents PRIMARY KEY (run_id, agent);
ALTER TABLE ONLY stretto_studio.run_feed
    ADD CONSTRAINT pk_run_feed PRIMARY KEY (id);
ALTER TABLE ONLY stretto_studio.run_questions
    ADD CONSTRAINT pk_run_questions PRIMARY KEY (run_id, id);
ALTER TABLE ONLY stretto_studio.run_requests
    ADD CONSTRAINT pk_run_requests PRIMARY KEY (run_id);
ALTER TABLE ONLY stretto_studio.run_signals
    ADD CONSTRAINT pk_run_signals PRIMARY KEY (run_id);
ALTER TABLE ONLY stretto_studio.runs
    ADD CONSTRAINT pk_runs PRIMARY KEY (id);
ALTER TABLE ONLY stretto_studio.sessions
    ADD CONSTRAINT pk_sessions PRIMARY KEY (token_hash);
ALTER TABLE ONLY stretto_studio.sign_in_attempts
    ADD CONSTRAINT pk_sign_in_attempts PRIMARY KEY (subject);
ALTER TABLE ONLY stretto_studio.spend
    ADD CONSTRAINT pk_spend PRIMARY KEY (project_id, seconds, start, workflow, agent, model);
ALTER TABLE ONLY stretto_studio.threads
    ADD CONSTRAINT pk_threads PRIMARY KEY (project_id, simulated, name);
ALTER TABLE ONLY stretto_studio.users
    ADD CONSTRAINT pk_users PRIMARY KEY (id);
ALTER TABLE ONLY stretto_studio.workflow_versions
    ADD CONSTRAINT pk_workflow_versions PRIMARY KEY (id);
ALTER TABLE ONLY stretto_studio.workflows
    ADD CONSTRAINT pk_workflows PRIMARY KEY (id);
ALTER TABLE ONLY stretto_studio.agent_versions
    ADD CONSTRAINT uq_agent_versions_agent_id_hash UNIQUE (agent_id, hash);
ALTER TABLE ONLY stretto_studio.agent_versions
    ADD CONSTRAINT uq_agent_versions_agent_id_number UNIQUE (agent_id, number);
ALTER TABLE ONLY stretto_studio.agents
    ADD CONSTRAINT uq_agents_project_id_name UNIQUE (project_id, name);
ALTER TABLE ONLY stretto_studio.dataset_cases
    ADD CONSTRAINT uq_dataset_cases_dataset_id_version_key UNIQUE (dataset_id, version, key);
ALTER TABLE ONLY stretto_studio.dataset_versions
    ADD CONSTRAINT uq_dataset_versions_dataset_id_hash UNIQUE (dataset_id, hash);
ALTER TABLE ONLY stretto_studio.dataset_versions
    ADD CONSTRAINT uq_dataset_versions_dataset_id_number UNIQUE (dataset_id, number);
ALTER TABLE ONLY stretto_studio.evaluator_revisions
    ADD CONSTRAINT uq_evaluator_revisions_evaluator_id_number UNIQUE (evaluator_id, number);
ALTER TABLE ONLY stretto_studio.projects
    ADD CONSTRAINT uq_projects_file UNIQUE (file);
ALTER TABLE ONLY stretto_studio.users
    ADD CONSTRAINT uq_users_email UNIQUE (email);
ALTER TABLE ONLY stretto_studio.users
    ADD CONSTRAINT uq_users_identity UNIQUE (identity);
ALTER TABLE ONLY stretto_studio.workflow_versions
    ADD CONSTRAINT uq_workflow_versions_workflow_id_hash UNIQUE (workflow_id, hash);
ALTER TABLE ONLY stretto_studio.workflow_versions
    ADD CONSTRAINT uq_workflow_versions_workflow_id_number UNIQUE (workflow_id, number);
ALTER TABLE ONLY stretto_studio.workflows
    ADD CONSTRAINT uq_workflows_project_id_name UNIQUE (project_id, name);
CREATE INDEX stretto_evaluations_documents_in_order ON public.stretto_evaluations_documents USING btree (kind, rowid);
CREATE INDEX stretto_evaluations_items_in_order ON public.stretto_evaluations_items USING btree (owner, kind, rowid);
CREATE INDEX entries_hides_idx ON stretto_journal.entries USING btree (hides) WHERE (hides IS NOT NULL);
CREATE INDEX messages_run_idx ON stretto_journal.messages USING btree (run);
CREATE INDEX messages_user_idx ON stretto_journal.messages USING btree ("user") WHERE ("user" IS NOT NULL);
CREATE INDEX runs_parent_idx ON stretto_journal.runs USING btree (parent) WHERE (parent IS NOT NULL);
CREATE INDEX runs_status_key_idx ON stretto_journal.runs USING btree (status, key);
CREATE INDEX runs_thread_key_idx ON stretto_journal.runs USING btree (thread, key) WHERE (thread IS NOT NULL);
CREATE INDEX runs_user_key_idx ON stretto_journal.runs USING btree ("user", key) WHERE ("user" IS NOT NULL);
CREATE INDEX ix_agent_pins_agent_version_id ON stretto_studio.agent_pins USING btree (agent_version_id);
CREATE INDEX ix_agent_versions_project_id ON stretto_studio.agent_versions USING btree (project_id);
CREATE INDEX ix_case_results_evaluation_key ON stretto_studio.case_results USING btree (evaluation, key);
CREATE INDEX ix_case_results_evaluation_status_position_repeat ON stretto_studio.case_results USING btree (evaluation, status, "position", repeat);
CREATE INDEX ix_case_results_measurement_id ON stretto_studio.case_results USING btree (measurement_id);
CREATE INDEX ix_datasets_project_id_created_id ON stretto_studio.datasets USING btree (project_id, created, id);
CREATE INDEX ix_evaluators_project_id_created_id ON stretto_studio.evaluators USING btree (project_id, created, id);
CREATE INDEX ix_jobs_taken_seq ON stretto_studio.jobs USING btree (taken, seq);
CREATE INDEX ix_measurement_pins_dataset_version_id ON stretto_studio.measurement_pins USING btree (dataset_version_id);
CREATE INDEX ix_measurement_pins_evaluator_revision_id ON stretto_studio.measurement_pins USING btree (evaluator_revision_id);
CREATE INDEX ix_measurement_pins_workflow_version_id ON stretto_studio.measurement_pins USING btree (workflow_version_id);
CREATE INDEX ix_measurements_project_id_kind_created_id ON stretto_studio.measurements USING btree (project_id, kind, created, id);
CREATE INDEX ix_members_user_id ON stretto_studio.members USING btree (user_id);
CREATE INDEX ix_run_agents_shelf_agent_created_run_id ON stretto_studio.run_agents USING btree (shelf, agent, created, run_id);
CREATE INDEX ix_run_questions_project_id_state_asked_run_id_id ON stretto_studio.run_questions USING btree (project_id, state, asked, run_id, id);
CREATE INDEX ix_run_questions_state_asked_run_id_id ON stretto_studio.run_questions USING btree (state, asked, run_id, id);
CREATE INDEX ix_run_signals_watched ON stretto_studio.run_signals USING btree (watched);
CREATE INDEX ix_runs_cancelling ON stretto_studio.runs USING btree (id) WHERE cancelling;
CREATE INDEX ix_runs_fork_of ON stretto_studio.runs USING btree (fork_of) WHERE (fork_of IS NOT NULL);
CREATE INDEX ix_runs_line_ended_turn ON stretto_studio.runs USING btree (line, ended, turn) WHERE (line IS NOT NULL);
CREATE INDEX ix_runs_origin ON stretto_studio.runs USING btree (origin) WHERE (origin IS NOT NULL);
CREATE UNIQUE INDEX ix_runs_project_id_idempotency_key ON stretto_studio.runs USING btree (project_id, idempotency_key) WHERE (idempotency_key IS NOT NULL);
CREATE INDEX ix_runs_project_id_revision ON stretto_studio.runs USING btree (project_id, revision);
CREATE INDEX ix_runs_retry_of ON stretto_studio.runs USING btree (retry_of) WHERE (retry_of IS NOT NULL);
CREATE INDEX ix_runs_revision ON stretto_studio.runs USING btree (revision);
CREATE INDEX ix_runs_shelf_created_id ON stretto_studio.runs USING btree (shelf, created, id);
CREATE INDEX ix_runs_shelf_search ON stretto_studio.runs USING btree (shelf, search);
CREATE INDEX ix_runs_shelf_simulated_created_id ON stretto_studio.runs USING btree (shelf, simulated, created, id);
CREATE INDEX ix_runs_shelf_source_created_id ON stretto_studio.runs USING btree (shelf, source, created, id);
CREATE INDEX ix_runs_shelf_status_created_id ON stretto_studio.runs USING btree (shelf, status, created, id);
CREATE INDEX ix_runs_shelf_workflow_created_id ON stretto_studio.runs USING btree (shelf, workflow, created, id);
CREATE INDEX ix_runs_status_id ON stretto_studio.runs USING btree (status, id);
CREATE INDEX ix_runs_thread_shelf_created_id ON stretto_studio.runs USING btree (thread, shelf, created, id) WHERE (thread IS NOT NULL);
CREATE INDEX ix_runs_version_id_shelf_created_id ON stretto_studio.runs USING btree (version_id, shelf, created, id) WHERE (version_id IS NOT NULL);
CREATE INDEX ix_runs_workflow_id_shelf_created_id ON stretto_studio.runs USING btree (workflow_id, shelf, created, id) WHERE (workflow_id IS NOT NULL);
CREATE INDEX ix_sessions_expires ON stretto_studio.sessions USING btree (expires);
CREATE INDEX ix_sessions_user_id ON stretto_studio.sessions USING btree (user_id);
CREATE INDEX ix_sign_in_attempts_expires ON stretto_studio.sign_in_attempts USING btree (expires);
CREATE INDEX ix_spend_seconds_start ON stretto_studio.spend USING btree (seconds, start);
CREATE INDEX ix_threads_project_id_updated_run_id ON stretto_studio.threads USING btree (project_id, updated, run_id);
CREATE INDEX ix_workflow_versions_project_id ON stretto_studio.workflow_versions USING btree (project_id);
CREATE TRIGGER changed AFTER INSERT OR DELETE OR UPDATE OF body ON stretto_journal.runs FOR EACH ROW EXECUTE FUNCTION stretto_journal.note_change();
ALTER TABLE ONLY stretto_studio.agent_pins
    ADD CONSTRAINT fk_agent_pins_agent_version_id FOREIGN KEY (agent_version_id) REFERENCES stretto_studio.agent_versions(id) ON DELETE CASCADE;
ALTER TABLE ONLY stretto_studio.agent_pins
    ADD CONSTRAINT fk_agent_pins_version_id FOREIGN KEY (version_id) REFERENCES stretto_studio.workflow_versions(id) ON DELETE CASCADE;
ALTER TABLE ONLY stretto_studio.agent_versions
    ADD CONSTRAINT fk_agent_versions_agent_id FOREIGN KEY (agent_id) REFERENCES stretto_studio.agents(id) ON DELETE CASCADE;
ALTER TABLE ONLY stretto_studio.agent_versions
    ADD CONSTRAINT fk_agent_versions_project_id FOREIGN KEY (project_id) REFERENCES stretto_studio.projects(id) ON DELETE CASCADE;
ALTER TABLE ONLY stretto_studio.agents
    ADD CONSTRAINT fk_agents_project_id FOREIGN KEY (project_id) REFERENCES stretto_studio.projects(id) ON DELETE CASCADE;
ALTER TABLE ONLY stretto_studio.case_results
    ADD CONSTRAINT fk_case_results_measurement_id FOREIGN KEY (measurement_id) REFERENCES stretto_studio.measurements(id) ON DELETE CASCADE;
ALTER TABLE ONLY stretto_studio.dataset_cases
    ADD CONSTRAINT fk_dataset_cases_dataset_id FOREIGN KEY (dataset_id) REFERENCES stretto_studio.datasets(id) ON DELETE CASCADE;
ALTER TABLE ONLY stretto_studio.dataset_versions
    ADD CONSTRAINT fk_dataset_versions_dataset_id FOREIGN KEY (dataset_id) REFERENCES stretto_studio.datasets(id) ON DELETE CASCADE;
ALTER TABLE ONLY stretto_studio.datasets
    ADD CONSTRAINT fk_datasets_project_id FOREIGN KEY (project_id) REFERENCES stretto_studio.projects(id) ON DELETE CASCADE;
ALTER TABLE ONLY stretto_studio.drafts
    ADD CONSTRAINT fk_drafts_project_id FOREIGN KEY (project_id) REFERENCES stretto_studio.projects(id) ON DELETE CASCADE;
ALTER TABLE ONLY stretto_studio.evaluator_revisions
    ADD CONSTRAINT fk_evaluator_revisions_evaluator_id FOREIGN KEY (evaluator_id) REFERENCES stretto_studio.evaluators(id) ON DELETE CASCADE;
ALTER TABLE ONLY stretto_studio.evaluators
    ADD CONSTRAINT fk_evaluators_project_id FOREIGN KEY (project_id) REFERENCES stretto_studio.projects(id) ON DELETE CASCADE;
ALTER TABLE ONLY stretto_studio.measurement_pins
    ADD CONSTRAINT fk_measurement_pins_dataset_version_id FOREIGN KEY (dataset_version_id) REFERENCES stretto_studio.dataset_versions(id) DEFERRABLE INITIALLY DEFERRED;
ALTER TABLE ONLY stretto_studio.measurement_pins
    ADD CONSTRAINT fk_measurement_pins_evaluator_revision_id FOREIGN KEY (evaluator_revision_id) REFERENCES stretto_studio.evaluator_revisions(id) DEFERRABLE INITIALLY DEFERRED;
ALTER TABLE ONLY stretto_studio.measurement_pins
    ADD CONSTRAINT fk_measurement_pins_measurement_id FOREIGN KEY (measurement_id) REFERENCES stretto_studio.measurements(id) ON DELETE CASCADE;
ALTER TABLE ONLY stretto_studio.measurement_pins
    ADD CONSTRAINT fk_measurement_pins_workflow_version_id FOREIGN KEY (workflow_version_id) REFERENCES stretto_studio.workflow_versions(id) DEFERRABLE INITIALLY DEFERRED;
ALTER TABLE ONLY stretto_studio.measurements
    ADD CONSTRAINT fk_measurements_project_id FOREIGN KEY (project_id) REFERENCES stretto_studio.projects(id) ON DELETE CASCADE;
ALTER TABLE ONLY stretto_studio.members
    ADD CONSTRAINT fk_members_project_id FOREIGN KEY (project_id) REFERENCES stretto_studio.projects(id) ON DELETE CASCADE;
ALTER TABLE ONLY stretto_studio.members
    ADD CONSTRAINT fk_members_user_id FOREIGN KEY (user_id) REFERENCES stretto_studio.users(id) ON DELETE CASCADE;
ALTER TABLE ONLY stretto_studio.run_agents
    ADD CONSTRAINT fk_run_agents_run_id FOREIGN KEY (run_id) REFERENCES stretto_studio.runs(id) ON DELETE CASCADE;
ALTER TABLE ONLY stretto_studio.run_questions
    ADD CONSTRAINT fk_run_questions_run_id FOREIGN KEY (run_id) REFERENCES stretto_studio.runs(id) ON DELETE CASCADE;
ALTER TABLE ONLY stretto_studio.run_requests
    ADD CONSTRAINT fk_run_requests_run_id FOREIGN KEY (run_id) REFERENCES stretto_studio.runs(id) ON DELETE CASCADE;
ALTER TABLE ONLY stretto_studio.run_signals
    ADD CONSTRAINT fk_run_signals_run_id FOREIGN KEY (run_id) REFERENCES stretto_studio.runs(id) ON DELETE CASCADE;
ALTER TABLE ONLY stretto_studio.runs
    ADD CONSTRAINT fk_runs_project_id FOREIGN KEY (project_id) REFERENCES stretto_studio.projects(id) ON DELETE CASCADE;
ALTER TABLE ONLY stretto_studio.runs
    ADD CONSTRAINT fk_runs_version_id FOREIGN KEY (version_id) REFERENCES stretto_studio.workflow_versions(id);
ALTER TABLE ONLY stretto_studio.sessions
    ADD CONSTRAINT fk_sessions_user_id FOREIGN KEY (user_id) REFERENCES stretto_studio.users(id) ON DELETE CASCADE;
ALTER TABLE ONLY stretto_studio.spend
    ADD CONSTRAINT fk_spend_project_id FOREIGN KEY (project_id) REFERENCES stretto_studio.projects(id) ON DELETE CASCADE;
ALTER TABLE ONLY stretto_studio.threads
    ADD CONSTRAINT fk_threads_project_id FOREIGN KEY (project_id) REFERENCES stretto_studio.projects(id) ON DELETE CASCADE;
ALTER TABLE ONLY stretto_studio.workflow_versions
    ADD CONSTRAINT fk_workflow_versions_project_id FOREIGN KEY (project_id) REFERENCES stretto_studio.projects(id) ON DELETE CASCADE;
ALTER TABLE ONLY stretto_studio.workflow_versions
    ADD CONSTRAINT fk_workflow_versions_workflow_id FOREIGN KEY (workflow_id) REFERENCES stretto_studio.workflows(id) ON DELETE CASCADE;
ALTER TABLE ONLY stretto_studio.workflows
    ADD CONSTRAINT fk_workflows_project_id FOREIGN KEY (project_id) REFERENCES stretto_studio.projects(id) ON DELETE CASCADE;
