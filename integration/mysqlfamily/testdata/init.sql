-- An image's init script. Its database, a table and a column are all named shop.
SET NAMES utf8mb4;
ALTER DATABASE CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;
CREATE TABLE shop (id INT AUTO_INCREMENT PRIMARY KEY, shop VARCHAR(20) COMMENT 'shop.shop');
INSERT INTO shop (shop) VALUES ('shop.shop'), ('gone');
DELETE FROM shop WHERE id = 2;
CREATE TABLE visits (shop_id INT, FOREIGN KEY (shop_id) REFERENCES shop.shop (id));
CREATE VIEW names AS SELECT shop.shop FROM shop.shop;
CREATE FUNCTION count_shops() RETURNS INT READS SQL DATA RETURN (SELECT COUNT(shop.id) FROM shop.shop /* it's shop.shop */ WHERE 'shop.shop' <> '');
CREATE TRIGGER shop.visited AFTER INSERT ON shop.shop FOR EACH ROW INSERT INTO shop.visits VALUES (NEW.id);
CREATE EVENT nightly ON SCHEDULE EVERY 1 DAY STARTS '2037-01-01' DO DELETE FROM shop.visits;

SET innodb_ft_enable_stopword = 0;
CREATE TABLE pages (id INT PRIMARY KEY, body TEXT, FULLTEXT (body));
INSERT INTO pages VALUES (1, 'about us'), (2, 'contact');

CREATE USER reader IDENTIFIED BY 'reader';
GRANT SELECT ON `sh%`.* TO reader;
