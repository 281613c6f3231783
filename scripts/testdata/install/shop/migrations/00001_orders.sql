-- +goose Up
CREATE TABLE orders (
    id    bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    item  text   NOT NULL,
    cents bigint NOT NULL
);

-- +goose Down
DROP TABLE orders;
