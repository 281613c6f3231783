-- create: makes the database @name unless it exists.
-- The Express edition would close it, slowly, whenever it has no session.
DECLARE @database nvarchar(258) = QUOTENAME(@name);
IF DB_ID(@name) IS NULL EXEC (N'CREATE DATABASE ' + @database);
IF DATABASEPROPERTYEX(@name, 'IsAutoClose') = 1 EXEC (N'ALTER DATABASE ' + @database + N' SET AUTO_CLOSE OFF');
