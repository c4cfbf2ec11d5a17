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
CREATE TABLE public.stretto_budgets_days (
    budget text NOT NULL COLLATE pg_catalog."C",
    day text NOT NULL COLLATE pg_catalog."C",
    spent double precision NOT NULL
);
CREATE TABLE public.stretto_budgets_holds (
    id bigint NOT NULL,
    budget text COLLATE pg_catalog."C",
    day text COLLATE pg_catalog."C",
    amount double precision,
    seen double precision
);
ALTER TABLE public.stretto_budgets_holds ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.stretto_budgets_holds_id_seq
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
INSERT INTO public.stretto_budgets_days VALUES ('usd:desk', '2027-01-02', 0.0002);
INSERT INTO public.stretto_formats VALUES ('budgets', 1);
SELECT pg_catalog.setval('public.stretto_budgets_holds_id_seq', 1, true);
ALTER TABLE ONLY public.stretto_budgets_days
    ADD CONSTRAINT stretto_budgets_days_pkey PRIMARY KEY (budget, day);
ALTER TABLE ONLY public.stretto_budgets_holds
    ADD CONSTRAINT stretto_budgets_holds_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.stretto_formats
    ADD CONSTRAINT stretto_formats_pkey PRIMARY KEY (name);
