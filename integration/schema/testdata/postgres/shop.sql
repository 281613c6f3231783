-- A script for psql; it holds what a splitter could get wrong.
CREATE SCHEMA shop;
SET search_path = shop;

CREATE TYPE mood AS ENUM ('sad');
ALTER TYPE mood ADD VALUE 'glad';

CREATE TABLE customer (
  id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  name text NOT NULL DEFAULT 'a;b',
  "odd;""name" bytea,
  mood mood DEFAULT 'glad',
  tags text[] /* a; /* nested; */ comment */
);
CREATE TABLE purchase (
  id serial PRIMARY KEY,
  customer int REFERENCES customer DEFERRABLE INITIALLY DEFERRED,
  note jsonb
);
CREATE TABLE audit (entry text);
COMMENT ON TABLE audit IS 'it''s; -- not a comment';

CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $body$
BEGIN
  INSERT INTO shop.audit VALUES ($$added; $$ || NEW.name);
  RETURN NEW;
END;
$body$;
CREATE TRIGGER note AFTER INSERT ON customer FOR EACH ROW EXECUTE FUNCTION note();
CREATE FUNCTION sign_of(n int) RETURNS text BEGIN ATOMIC
  SELECT 1;
  SELECT CASE WHEN n < 0 THEN '-' ELSE '+' END;
END;
CREATE RULE twice AS ON DELETE TO purchase DO ALSO (INSERT INTO audit VALUES ('1'); INSERT INTO audit VALUES ('2'));

INSERT INTO customer (name, "odd;""name", tags) VALUES (E'tab\t\'; \\', '\x00ff', '{"a;","b"}');
INSERT INTO customer (name) VALUES (E'line\r\nline\n\\.\n'), ('naïve 𝄞\');
INSERT INTO purchase (customer, note) VALUES (1, '{"a": ";"}');
ALTER TABLE purchase ADD COLUMN total numeric;
CREATE INDEX CONCURRENTLY purchase_customer ON purchase (customer);
COPY audit (entry) FROM stdin;
it's; copied
\N
\.
CREATE MATERIALIZED VIEW moods AS SELECT mood, count(*) FROM customer GROUP BY 1;
ALTER TABLE customer ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON customer USING (name = current_user);
DO $$ BEGIN INSERT INTO audit VALUES ('committed'); COMMIT; END $$;
VACUUM customer
