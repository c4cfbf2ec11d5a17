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
CREATE SEQUENCE stretto_journal.change_numbers
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
SET default_tablespace = '';
SET default_table_access_method = heap;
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
INSERT INTO stretto_journal.changes VALUES ('done', NULL);
INSERT INTO stretto_journal.changes VALUES ('waiting', NULL);
INSERT INTO stretto_journal.entries VALUES (4294967297, '["done","r/4f60a270b478efe8/d7e02bb0b51d2771","model","mock","greeter",1798898087.7022626,1798898087.702394,false,false,{"input_tokens":2,"output_tokens":3,"cache_read_tokens":0,"cache_write_tokens":0,"reasoning_tokens":0,"cost":8e-06,"calls":1,"estimated":true}]\012[{"role":"user","content":"Hello"}]\012{"message":{"role":"assistant","content":"Ol\303\241, Ann."},"usage":{"input_tokens":2,"output_tokens":3,"cache_read_tokens":0,"cache_write_tokens":0,"reasoning_tokens":0,"cost":8e-06,"calls":1,"estimated":true},"finish_reason":"stop","model":"mock","response_id":""}', 2877504697, NULL);
INSERT INTO stretto_journal.entries VALUES (8589934593, '["done","r/be62f90bfa566ae6/4c4847c9abe4e28e","model","mock","billing",1798898087.7612422,1798898087.7614315,false,false,{"input_tokens":11,"output_tokens":1,"cache_read_tokens":0,"cache_write_tokens":0,"reasoning_tokens":0,"cost":1.3e-05,"calls":1,"estimated":true}]\012[{"role":"user","content":"Refund A1"}]\012{"message":{"role":"assistant","parts":[{"type":"tool_call","name":"refund","arguments":{"order":"A1"},"id":"call_0_0"}]},"usage":{"input_tokens":11,"output_tokens":1,"cache_read_tokens":0,"cache_write_tokens":0,"reasoning_tokens":0,"cost":1.3e-05,"calls":1,"estimated":true},"finish_reason":"tool_calls","model":"mock","response_id":""}', 2328419774, NULL);
INSERT INTO stretto_journal.format VALUES (1);
INSERT INTO stretto_journal.messages VALUES (4294967296, 'done', 'ann', '{"role":"user","content":"Hello"}', 3786526304);
INSERT INTO stretto_journal.messages VALUES (4294967297, 'done', 'ann', '{"role":"assistant","content":"Ol\303\241, Ann.","name":"greeter"}', 812543418);
INSERT INTO stretto_journal.runs VALUES (1, 1, 'completed', 1798898087.7155373, 'done', 'greeter', 'chat', 'ann', NULL, '{"id":"done","name":"greeter","input":"Hello","definition":{"greeter.prompt":"e0056144ae1e","greeter.model":"ff50e7b9ea23","greeter.settings":"df85725c297c","greeter.output_type":"df75a12623cb"},"thread":"chat","user":"ann","labels":{"team":"desk"},"status":"completed","pending":[],"output":"Ol\303\241, Ann.","result":{"role":"assistant","content":"Ol\303\241, Ann.","name":"greeter"},"usage":{"input_tokens":2,"output_tokens":3,"cache_read_tokens":0,"cache_write_tokens":0,"reasoning_tokens":0,"cost":8e-06,"calls":1,"estimated":true},"history_length":0,"created":1798898087.634697,"updated":1798898087.7155373}', 4143000903, NULL);
INSERT INTO stretto_journal.runs VALUES (2, 1, 'waiting', 1798898087.770668, 'waiting', 'billing', 'chat', NULL, NULL, '{"id":"waiting","name":"billing","input":"Refund A1","definition":{"billing.prompt":"257059c30aa3","billing.model":"ff50e7b9ea23","billing.settings":"df85725c297c","billing.output_type":"df75a12623cb","billing.tools.refund":"688c7950015b","billing.tools.refund.approval":"9341a415eec8"},"thread":"chat","labels":{},"status":"waiting","pending":[{"id":"q310ae7815260","kind":"approval","prompt":"Approve refund({\\"order\\":\\"A1\\"})?","data":null,"tool":"refund","arguments":{"order":"A1"},"path":"billing/refund","address":"r/be62f90bfa566ae6/11ebb9f69b6aac30/f605f04bcd52ecb9"}],"usage":{"input_tokens":11,"output_tokens":1,"cache_read_tokens":0,"cache_write_tokens":0,"reasoning_tokens":0,"cost":1.3e-05,"calls":1,"estimated":true},"history_length":2,"created":1798898087.7374737,"updated":1798898087.770668}', 398510038, NULL);
INSERT INTO stretto_journal.threads OVERRIDING SYSTEM VALUE VALUES (1, 'chat', 2, 2);
SELECT pg_catalog.setval('stretto_journal.change_numbers', 1, false);
SELECT pg_catalog.setval('stretto_journal.run_keys', 2, true);
SELECT pg_catalog.setval('stretto_journal.threads_key_seq', 1, true);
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
CREATE INDEX entries_hides_idx ON stretto_journal.entries USING btree (hides) WHERE (hides IS NOT NULL);
CREATE INDEX messages_run_idx ON stretto_journal.messages USING btree (run);
CREATE INDEX messages_user_idx ON stretto_journal.messages USING btree ("user") WHERE ("user" IS NOT NULL);
CREATE INDEX runs_parent_idx ON stretto_journal.runs USING btree (parent) WHERE (parent IS NOT NULL);
CREATE INDEX runs_status_key_idx ON stretto_journal.runs USING btree (status, key);
CREATE INDEX runs_thread_key_idx ON stretto_journal.runs USING btree (thread, key) WHERE (thread IS NOT NULL);
CREATE INDEX runs_user_key_idx ON stretto_journal.runs USING btree ("user", key) WHERE ("user" IS NOT NULL);
CREATE TRIGGER changed AFTER INSERT OR DELETE OR UPDATE OF body ON stretto_journal.runs FOR EACH ROW EXECUTE FUNCTION stretto_journal.note_change();
