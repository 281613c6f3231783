-- +goose Up
-- Only a transaction allows this order.
INSERT INTO purchase (customer) VALUES (1);
CREATE TEMP TABLE names ON COMMIT DROP AS SELECT 'first; it''s' AS name;
INSERT INTO customer (name) SELECT name FROM names;
SET LOCAL search_path = public;
CREATE TABLE facts AS SELECT (SELECT xmin FROM shop.customer) = (SELECT xmin FROM shop.purchase) AS one_transaction;

-- +goose Down
TRUNCATE customer CASCADE;
