-- +goose Up
CREATE SCHEMA shop;
SET search_path = shop, public;
CREATE TABLE customer (id serial PRIMARY KEY, name text NOT NULL DEFAULT 'a;b');
CREATE TABLE purchase (id serial PRIMARY KEY, customer int REFERENCES customer DEFERRABLE INITIALLY DEFERRED);

-- +goose StatementBegin
CREATE FUNCTION shout() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  NEW.name := upper(NEW.name);
  RETURN NEW;
END;
$$;
CREATE TRIGGER shout BEFORE INSERT ON customer FOR EACH ROW EXECUTE FUNCTION shout();
-- +goose StatementEnd

-- +goose Down
DROP SCHEMA shop CASCADE;
