-- clone: restores the backup of @template as @name, and puts back what a restore resets.
DECLARE @folder nvarchar(520) = REPLACE(CAST(SERVERPROPERTY('InstanceDefaultDataPath') AS nvarchar(260)), N'''', N'''''');
DECLARE @database nvarchar(258) = QUOTENAME(@name), @moves nvarchar(max), @renames nvarchar(max), @restore nvarchar(max), @alter nvarchar(max);

SELECT
	@moves = STRING_AGG(CONCAT(CAST(N', MOVE N' AS nvarchar(max)), QUOTENAME(name, ''''),
		N' TO N''', @folder, @name, N'_', file_id, CHOOSE(type + 1, N'.mdf', N'.ldf'), N''''), N''),
	@renames = STRING_AGG(IIF(name IN (@template, @template + N'_log'),
		CONCAT(N'ALTER DATABASE ', @database, N' MODIFY FILE (NAME = ', QUOTENAME(name),
			N', NEWNAME = ', QUOTENAME(REPLACE(name, @template, @name)), N');'), NULL), N'')
FROM sys.master_files WHERE database_id = DB_ID(@template);

SELECT
	@restore = CONCAT(N'RESTORE DATABASE ', @database, N' FROM DISK = N''', @folder, @template, N'.bak'' WITH REPLACE', @moves,
		IIF(is_broker_enabled = 1, N', NEW_BROKER', N''), IIF(is_cdc_enabled = 1, N', KEEP_CDC', N'')),
	@alter = CONCAT(@renames,
		IIF(is_trustworthy_on = 1, CONCAT(N'ALTER DATABASE ', @database, N' SET TRUSTWORTHY ON;'), N''),
		IIF(is_db_chaining_on = 1, CONCAT(N'ALTER DATABASE ', @database, N' SET DB_CHAINING ON;'), N''),
		IIF(owner_sid <> SUSER_SID(), CONCAT(N'ALTER AUTHORIZATION ON DATABASE::', @database, N' TO ', QUOTENAME(SUSER_SNAME(owner_sid))), N''))
FROM sys.databases WHERE name = @template;

IF @moves IS NULL OR @restore IS NULL THROW 50000, 'the template has been dropped', 1;
-- In a TRY block, the first error ends the batch.
BEGIN TRY
	EXEC (@restore);
	EXEC (@alter);
END TRY
BEGIN CATCH
	THROW;
END CATCH
