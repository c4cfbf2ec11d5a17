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
INSERT INTO public.stretto_formats VALUES ('gateway', 1);
INSERT INTO public.stretto_gateway_keys VALUES ('\317e\214<\374\317c\223\261di\000\240\246\220~\360\301N\355D\201\342\262M]\037\265\245%\227\343', 'key_3baacd5beb94d3ed', 'ci', '{"id":"key_3baacd5beb94d3ed","name":"ci","models":["openai:*"],"daily_usd":5,"daily_tokens":null,"requests_per_minute":null,"admin":false,"created":1798898091.6292431,"project":"default","role":"editor","created_by":null}');
INSERT INTO public.stretto_gateway_usage VALUES ('key_3baacd5beb94d3ed', '2027-01-02', 'openai:small', 1, 100, 10, 0.25, 0);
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
