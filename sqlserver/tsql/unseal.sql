-- unseal: deletes the backup of @name, if there is one.
DECLARE @backup nvarchar(400) = CONCAT(CAST(SERVERPROPERTY('InstanceDefaultDataPath') AS nvarchar(260)), @name, N'.bak');
IF EXISTS (SELECT 1 FROM sys.dm_os_file_exists(@backup) WHERE file_exists = 1) EXEC sys.xp_delete_file 0, @backup;
