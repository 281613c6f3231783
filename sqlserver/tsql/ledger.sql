-- ledger: makes the ledger's table @table unless it exists.
IF OBJECT_ID(@table) IS NULL EXEC (N'CREATE TABLE ' + @table + N' (
	id nvarchar(100) NOT NULL PRIMARY KEY,
	name nvarchar(64) NOT NULL,
	state nvarchar(64) NOT NULL,
	template nvarchar(64) NOT NULL,
	owner nvarchar(64) NOT NULL,
	run nvarchar(64) NOT NULL,
	stamp bigint NOT NULL,
	bytes bigint NOT NULL,
	note nvarchar(max) NOT NULL
)');
