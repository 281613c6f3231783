# A script for the mysql client; it holds what a splitter could get wrong.
/*!40101 SET NAMES utf8mb4 */;
CREATE TABLE customer (
  id INT AUTO_INCREMENT PRIMARY KEY,
  name VARCHAR(100) NOT NULL DEFAULT 'a;b', # it's a comment;
  `odd;``name` BLOB,
  begin DATE
) COMMENT 'it''s; -- not a comment';
CREATE TABLE purchase (
  id INT AUTO_INCREMENT PRIMARY KEY,
  customer INT,
  total DECIMAL(8, 2),
  CONSTRAINT buyer FOREIGN KEY (customer) REFERENCES customer (id)
);
CREATE TABLE audit (entry TEXT);
CREATE VIEW names AS SELECT name FROM customer;

DELIMITER $$
CREATE TRIGGER note AFTER INSERT ON customer FOR EACH ROW
BEGIN
  IF NEW.name <> '$$' THEN
    INSERT INTO audit VALUES (CONCAT('added; ', NEW.name));
  END IF;
END$$
CREATE PROCEDURE buy(times INT)
BEGIN
  WHILE times > 0 DO
    INSERT INTO purchase (customer, total) VALUES (@first, times--1);
    SET times = times - 1;
  END WHILE;
  SELECT 'done';
END $$
DELIMITER ;

INSERT INTO customer (name, `odd;``name`) VALUES ('quote\'; \\', X'00FF270D0A5C');
SET @first = LAST_INSERT_ID();
INSERT INTO customer (name) VALUES ("double\"; \r\n"), ('naïve 𝄞');
CALL buy(2);
SET autocommit = 0;
INSERT INTO audit VALUES ('kept');
SAVEPOINT here;
INSERT INTO audit VALUES ('undone');
ROLLBACK TO here;
COMMIT
