-- drop: removes the database @name, whatever sessions it has.
IF DB_ID(@name) IS NOT NULL
BEGIN
	DECLARE @database nvarchar(258) = QUOTENAME(@name), @kill nvarchar(max) = N'';
	-- A pool that reconnects may have taken the one session that an earlier attempt left open.
	IF DATABASEPROPERTYEX(@name, 'UserAccess') = 'SINGLE_USER'
	BEGIN
		BEGIN TRY
			SELECT @kill += CONCAT(N'KILL ', session_id, N';') FROM sys.dm_exec_sessions
			WHERE database_id = DB_ID(@name) AND is_user_process = 1;
			EXEC (@kill);
		END TRY
		BEGIN CATCH
			-- The session has gone, or we may not kill it. The drop says whether that matters.
		END CATCH
	END
	ELSE IF DATABASEPROPERTYEX(@name, 'Status') = 'ONLINE'
		EXEC (N'ALTER DATABASE ' + @database + N' SET SINGLE_USER WITH ROLLBACK IMMEDIATE');
	EXEC (N'DROP DATABASE ' + @database);
END
