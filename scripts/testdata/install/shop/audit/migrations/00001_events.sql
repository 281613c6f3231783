-- +goose Up
CREATE TABLE events (id int AUTO_INCREMENT PRIMARY KEY, what varchar(100) NOT NULL);
INSERT INTO events (what) VALUES ('opened');

-- +goose Down
DROP TABLE events;
