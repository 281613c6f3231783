-- +goose Up
CREATE TABLE fruit (name TEXT);

-- +goose Down
DROP TABLE fruit;
