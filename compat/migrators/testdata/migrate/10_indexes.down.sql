DROP INDEX purchase_customer;
