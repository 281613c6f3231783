-- seal: backs up the database @name beside the data files.
DECLARE @backup nvarchar(400) = CONCAT(CAST(SERVERPROPERTY('InstanceDefaultDataPath') AS nvarchar(260)), @name, N'.bak');
BACKUP DATABASE @name TO DISK = @backup WITH COPY_ONLY, INIT;
