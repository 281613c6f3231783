-- +goose NO TRANSACTION
-- +goose Up
CREATE INDEX CONCURRENTLY purchase_customer ON purchase (customer);
CREATE TABLE later (id int);

-- +goose Down
DROP TABLE later;
