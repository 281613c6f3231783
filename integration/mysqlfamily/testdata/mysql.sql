CREATE TABLE notes (
  id BINARY(16) PRIMARY KEY DEFAULT (UUID_TO_BIN(UUID())),
  body TEXT,
  size INT AS (LENGTH(body)) STORED,
  lang CHAR(2) CHARACTER SET ascii DEFAULT '??' CHECK (lang <> 'xx'),
  KEY lowered ((LOWER(lang))),
  KEY down (size DESC) INVISIBLE
) ROW_FORMAT = COMPRESSED;
INSERT INTO notes (body) VALUES ('one'), ('two');
CREATE TABLE articles (id INT PRIMARY KEY, body TEXT, mark TEXT DEFAULT ('é🧾'), FULLTEXT (body), CHECK (body <> 'é🧾')) CHARACTER SET utf8mb4;
INSERT INTO articles (id, body) VALUES (1, 'searchable words');
ALTER DATABASE CHARACTER SET latin1;
CREATE LIBRARY sums LANGUAGE JAVASCRIPT AS 'export function one() { return 1 }';
CREATE EVENT nightly ON SCHEDULE EVERY 1 DAY STARTS '2037-01-01 00:00:00' DO DELETE FROM notes;
SET restrict_fk_on_non_standard_key = OFF;
CREATE TABLE regions (code INT, KEY (code));
CREATE TABLE towns (region INT, FOREIGN KEY (region) REFERENCES regions (code));
