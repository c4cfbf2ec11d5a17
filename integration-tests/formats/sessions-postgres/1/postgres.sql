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
CREATE TABLE public.stretto_sessions_items (
    seq bigint NOT NULL,
    session text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    data text NOT NULL COLLATE pg_catalog."C"
);
ALTER TABLE public.stretto_sessions_items ALTER COLUMN seq ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.stretto_sessions_items_seq_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
INSERT INTO public.stretto_formats VALUES ('sessions', 1);
INSERT INTO public.stretto_sessions_items OVERRIDING SYSTEM VALUE VALUES (1, 'chat-c6149ca144f150126481b805', '90be63703446cb67', '{"content": "Order A1 is late.", "source": "clerk", "trust_level": "inferred", "sensitivity": "internal", "timestamp": 1798898090.2506373, "freshness": 1.0, "id": "90be63703446cb67"}');
SELECT pg_catalog.setval('public.stretto_sessions_items_seq_seq', 1, true);
ALTER TABLE ONLY public.stretto_formats
    ADD CONSTRAINT stretto_formats_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.stretto_sessions_items
    ADD CONSTRAINT stretto_sessions_items_pkey PRIMARY KEY (seq);
ALTER TABLE ONLY public.stretto_sessions_items
    ADD CONSTRAINT stretto_sessions_items_session_id_key UNIQUE (session, id);
