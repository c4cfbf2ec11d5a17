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
CREATE TABLE public.stretto_responses_responses (
    id text NOT NULL COLLATE pg_catalog."C",
    key_id text COLLATE pg_catalog."C",
    previous text COLLATE pg_catalog."C",
    created double precision,
    input bytea,
    response bytea
);
INSERT INTO public.stretto_formats VALUES ('gateway', 1);
INSERT INTO public.stretto_formats VALUES ('responses', 1);
INSERT INTO public.stretto_gateway_secrets VALUES ('signing', 'U\261u\275\221g.\225>RH\007\352\317N\366A\307\036P0\017r\305\010\340\234\275\342\306\210\237');
INSERT INTO public.stretto_gateway_usage VALUES ('owner', '2027-01-02', 'mock', 1, 3, 4, 0, 0);
INSERT INTO public.stretto_responses_responses VALUES ('resp_d64b73f2e6148a257306b0f6264576c0', 'owner', NULL, 1798898092.3207245, '[{"type":"message","role":"user","content":"Where is A1?"}]', '{"id":"resp_d64b73f2e6148a257306b0f6264576c0","store":true,"previous_response_id":null,"object":"response","created_at":1798898092,"status":"completed","model":"desk","output":[{"id":"msg_stretto2733d7c56ca89bf5ae596be46addecd1","type":"message","role":"assistant","content":[{"type":"output_text","text":"It ships today.","annotations":[],"logprobs":[]}],"status":"completed"}],"error":null,"incomplete_details":null,"usage":{"input_tokens":3,"output_tokens":4,"total_tokens":7,"input_tokens_details":{"cached_tokens":0,"cache_write_tokens":0},"output_tokens_details":{"reasoning_tokens":0}},"tools":[],"tool_choice":"auto","parallel_tool_calls":true,"max_output_tokens":null,"metadata":null,"reasoning":null,"temperature":null,"text":null,"top_p":null,"user":null,"instructions":null}');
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
ALTER TABLE ONLY public.stretto_responses_responses
    ADD CONSTRAINT stretto_responses_responses_pkey PRIMARY KEY (id);
CREATE INDEX stretto_responses_responses_by_age ON public.stretto_responses_responses USING btree (created);
