-- +goose Up
INSERT INTO fruit VALUES ('fig');

-- +goose Down
DELETE FROM fruit;
