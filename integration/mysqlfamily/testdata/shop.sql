-- Everything here is reset in place. MySQL and MariaDB both take it.
ALTER DATABASE CHARACTER SET utf8mb4;

CREATE TABLE customers (
  id BIGINT AUTO_INCREMENT PRIMARY KEY,
  name VARCHAR(50) NOT NULL UNIQUE COMMENT 'it''s\n) ENGINE=InnoDB AUTO_INCREMENT=9',
  mood ENUM('up 😀', 'down 😞', 'it''s?', 'a\\b') NOT NULL DEFAULT 'down 😞',
  tags SET('🍎', 'pear') DEFAULT '🍎',
  greeting VARCHAR(10) DEFAULT 'é👋',
  score FLOAT DEFAULT 3.1415927,
  shout VARCHAR(60) AS (CONCAT(UPPER(name), 'É')) VIRTUAL,
  CONSTRAINT named CHECK (name <> 'ñ')
) DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_unicode_ci;

CREATE TABLE orders (
  id INT AUTO_INCREMENT PRIMARY KEY,
  customer_id BIGINT NOT NULL,
  total DECIMAL(10, 2) NOT NULL DEFAULT 0,
  FOREIGN KEY (customer_id) REFERENCES customers (id) ON DELETE CASCADE ON UPDATE CASCADE
) AUTO_INCREMENT = 1000;

CREATE TABLE `order ``lines`` é` (
  order_id INT NOT NULL,
  note TEXT CHARACTER SET latin1,
  FOREIGN KEY (order_id) REFERENCES orders (id) ON DELETE CASCADE
);

CREATE TABLE audit (id INT AUTO_INCREMENT PRIMARY KEY, what VARCHAR(80));
CREATE TABLE tickets (id INT AUTO_INCREMENT PRIMARY KEY, title VARCHAR(80));
CREATE TABLE unordered (n INT, KEY (n));
CREATE TABLE legacy (id INT AUTO_INCREMENT PRIMARY KEY, n INT) ENGINE = MyISAM;
CREATE TABLE parts (id INT AUTO_INCREMENT PRIMARY KEY) PARTITION BY HASH (id) PARTITIONS 2;

CREATE TABLE kinds (
  id INT AUTO_INCREMENT PRIMARY KEY,
  a VARCHAR(10), b VARCHAR(10), f FLOAT, d DOUBLE, bits BIT(9), doc JSON, spot POINT,
  raw VARBINARY(4) DEFAULT 0x80FF3F,
  at TIMESTAMP(6) NULL DEFAULT '2020-01-02 03:04:05.678901',
  hidden INT INVISIBLE
);

CREATE FUNCTION twice(n DECIMAL(10, 2)) RETURNS DECIMAL(11, 2) DETERMINISTIC RETURN n * 2;
CREATE VIEW totals AS SELECT customer_id, twice(SUM(total)) AS doubled FROM orders GROUP BY customer_id;
CREATE VIEW big_totals AS SELECT customer_id, 'é' AS mark FROM totals WHERE doubled > 10;

DELIMITER //
CREATE PROCEDURE open_ticket(title VARCHAR(80))
BEGIN
  -- A comment; with a semicolon.
  INSERT INTO tickets (title) VALUES (CONCAT(title, '👋'));
END//
DELIMITER ;

CREATE TRIGGER placed AFTER INSERT ON orders FOR EACH ROW INSERT INTO audit (what) VALUES ('placed');
CREATE TRIGGER welcomed AFTER INSERT ON orders FOR EACH ROW PRECEDES placed INSERT INTO audit (what) VALUES ('welcomed');
SET sql_mode = 'ANSI_QUOTES,NO_BACKSLASH_ESCAPES,NO_AUTO_VALUE_ON_ZERO';
CREATE TRIGGER cancelled BEFORE DELETE ON orders FOR EACH ROW INSERT INTO "audit" (what) VALUES ('cancelled\');

INSERT INTO customers (name) VALUES ('Ada'), ('Grace'), ('gone');
DELETE FROM customers WHERE name = 'gone';
INSERT INTO orders (customer_id, total) VALUES (1, 10), (2, 2.5);
INSERT INTO `order ``lines`` é` VALUES (1000, 'café'), (1001, NULL);
INSERT INTO unordered VALUES (3), (1), (2), (1);
INSERT INTO legacy (n) VALUES (1), (2);
INSERT INTO kinds (id, a, b, f, d, bits, doc, spot, hidden)
VALUES (0, 'ab', '', 1.0000001, 0.1, b'101', '{"a": [1, 2.0]}', POINT(1, 2), 7), (5, NULL, 'x', NULL, NULL, NULL, NULL, NULL, NULL);
