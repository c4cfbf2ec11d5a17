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
CREATE EXTENSION IF NOT EXISTS vector WITH SCHEMA public;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public.stretto_formats (
    name text NOT NULL,
    version integer NOT NULL
);
CREATE TABLE public.stretto_memory_entries (
    seq bigint NOT NULL,
    "user" text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    identity text NOT NULL COLLATE pg_catalog."C",
    kind text NOT NULL COLLATE pg_catalog."C",
    expires double precision,
    data text NOT NULL COLLATE pg_catalog."C",
    embedder text COLLATE pg_catalog."C",
    terms tsvector NOT NULL
);
ALTER TABLE public.stretto_memory_entries ALTER COLUMN seq ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.stretto_memory_entries_seq_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.stretto_memory_sizes (
    "user" text NOT NULL COLLATE pg_catalog."C",
    size bigint NOT NULL
);
CREATE TABLE public.stretto_memory_vectors (
    seq bigint NOT NULL,
    "user" text NOT NULL COLLATE pg_catalog."C",
    kind text NOT NULL COLLATE pg_catalog."C",
    embedder text NOT NULL COLLATE pg_catalog."C",
    dimensions bigint NOT NULL,
    embedding public.vector NOT NULL
);
CREATE TABLE public.stretto_memory_writes (
    "user" text NOT NULL COLLATE pg_catalog."C",
    step text NOT NULL COLLATE pg_catalog."C",
    seq bigint NOT NULL
);
INSERT INTO public.stretto_formats VALUES ('memory', 1);
INSERT INTO public.stretto_formats VALUES ('embeddings', 1);
INSERT INTO public.stretto_memory_entries OVERRIDING SYSTEM VALUE VALUES (1, 'ann', 'd791cf888c9f288e', 'd01165d44a294b18bad19934', 'semantic', NULL, '{"content": "Allergic to peanuts", "memory_type": "semantic", "user": "ann", "source_agent": "", "confidence": 1.0, "reliability_score": 1.0, "sensitivity": "internal", "metadata": {}, "created_at": 1798898089.6495113, "id": "d791cf888c9f288e"}', 'embed', '''58dae64face7'' ''678136d855f6''');
INSERT INTO public.stretto_memory_entries OVERRIDING SYSTEM VALUE VALUES (2, '(shared)', 'e1ea0521bfaee907', '32399a295247d5e3a0cff786', 'procedural', NULL, '{"content": "", "memory_type": "procedural", "user": "(shared)", "source_agent": "", "confidence": 1.0, "reliability_score": 1.0, "sensitivity": "internal", "metadata": {}, "created_at": 1798898089.8131285, "id": "e1ea0521bfaee907", "skill": {"trigger": "refund a customer", "steps": ["check", "pay"], "name": "refund a customer", "description": "", "tool_sequence": [], "expected_outcome": "", "success_examples": [], "version": 1}}', 'embed', '''08c8983ac76f'' ''33ca4c9f3ca1'' ''6b726f0c3cdb'' ''953047cc51c2'' ''9d68caec5dea'' ''cf29d90ed341''');
INSERT INTO public.stretto_memory_entries OVERRIDING SYSTEM VALUE VALUES (3, 'ann', '5c459e37bd65a314', '712822d2c16d920a2b360402', 'semantic', NULL, '{"content": "", "memory_type": "semantic", "structured_content": "pt", "user": "ann", "key": "language", "source_agent": "", "confidence": 1.0, "reliability_score": 1.0, "sensitivity": "internal", "metadata": {}, "created_at": 1798898089.8265362, "id": "5c459e37bd65a314"}', 'embed', '''b156dc730c0e'' ''e24ddf80404f''');
INSERT INTO public.stretto_memory_sizes VALUES ('(shared)', 1);
INSERT INTO public.stretto_memory_sizes VALUES ('ann', 2);
INSERT INTO public.stretto_memory_vectors VALUES (1, 'ann', 'semantic', 'embed', 2, '[0.9950371,0.09950372]');
INSERT INTO public.stretto_memory_vectors VALUES (2, '(shared)', 'procedural', 'embed', 2, '[0,1]');
INSERT INTO public.stretto_memory_vectors VALUES (3, 'ann', 'semantic', 'embed', 2, '[0,1]');
SELECT pg_catalog.setval('public.stretto_memory_entries_seq_seq', 3, true);
ALTER TABLE ONLY public.stretto_formats
    ADD CONSTRAINT stretto_formats_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.stretto_memory_entries
    ADD CONSTRAINT stretto_memory_entries_pkey PRIMARY KEY (seq);
ALTER TABLE ONLY public.stretto_memory_entries
    ADD CONSTRAINT stretto_memory_entries_user_id_key UNIQUE ("user", id);
ALTER TABLE ONLY public.stretto_memory_sizes
    ADD CONSTRAINT stretto_memory_sizes_pkey PRIMARY KEY ("user");
ALTER TABLE ONLY public.stretto_memory_vectors
    ADD CONSTRAINT stretto_memory_vectors_pkey PRIMARY KEY (seq);
ALTER TABLE ONLY public.stretto_memory_writes
    ADD CONSTRAINT stretto_memory_writes_pkey PRIMARY KEY ("user", step);
CREATE INDEX stretto_memory_by_embedder ON public.stretto_memory_entries USING btree ("user", COALESCE(embedder, ''::text));
CREATE INDEX stretto_memory_by_entry ON public.stretto_memory_writes USING btree (seq);
CREATE INDEX stretto_memory_by_expiry ON public.stretto_memory_entries USING btree ("user", expires) WHERE (expires IS NOT NULL);
CREATE INDEX stretto_memory_by_identity ON public.stretto_memory_entries USING btree ("user", identity, seq);
CREATE INDEX stretto_memory_by_term ON public.stretto_memory_entries USING gin (terms) WITH (gin_pending_list_limit='64');
CREATE INDEX stretto_memory_events ON public.stretto_memory_entries USING btree ("user", seq) WHERE (kind = 'episodic'::text);
CREATE INDEX stretto_memory_in_order ON public.stretto_memory_entries USING btree ("user", seq);
CREATE INDEX stretto_memory_vectors_by_user ON public.stretto_memory_vectors USING btree ("user", seq);
CREATE INDEX stretto_memory_vectors_of_2 ON public.stretto_memory_vectors USING hnsw (((embedding)::public.halfvec(2)) public.halfvec_ip_ops) WHERE (dimensions = 2);
ALTER TABLE ONLY public.stretto_memory_vectors
    ADD CONSTRAINT stretto_memory_vectors_seq_fkey FOREIGN KEY (seq) REFERENCES public.stretto_memory_entries(seq) ON DELETE CASCADE;
ALTER TABLE ONLY public.stretto_memory_writes
    ADD CONSTRAINT stretto_memory_writes_seq_fkey FOREIGN KEY (seq) REFERENCES public.stretto_memory_entries(seq) ON DELETE CASCADE;
