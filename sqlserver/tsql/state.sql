-- state: lists what belongs to the whole server, each with a digest of its value after a tab.
-- The catalog's columns differ in collation, which a UNION refuses.
SET NOCOUNT ON;
DECLARE @state TABLE (item nvarchar(max), value nvarchar(max));

-- The server makes the principals that start with ## itself, some of them late.
INSERT @state SELECT N'login or role ' + p.name, CHECKSUM(p.is_disabled, p.default_database_name, p.default_language_name, l.password_hash)
FROM sys.server_principals AS p LEFT JOIN sys.sql_logins AS l ON l.principal_id = p.principal_id WHERE p.name NOT LIKE N'##%';
INSERT @state SELECT N'role of ' + p.name, m.role_principal_id
FROM sys.server_role_members AS m JOIN sys.server_principals AS p ON p.principal_id = m.member_principal_id WHERE p.name NOT LIKE N'##%';
INSERT @state SELECT N'permission of ' + p.name, CHECKSUM(g.class, g.major_id, g.type, g.state)
FROM sys.server_permissions AS g JOIN sys.server_principals AS p ON p.principal_id = g.grantee_principal_id WHERE p.name NOT LIKE N'##%';

-- SQL Server Agent changes these two when it starts.
INSERT @state SELECT N'setting ' + name, CAST(value AS nvarchar(40))
FROM sys.configurations WHERE name NOT IN (N'Agent XPs', N'show advanced options');

INSERT @state SELECT IIF(database_id <= 4, N'system database ', N'database ') + name,
	CHECKSUM(compatibility_level, recovery_model, is_read_only, is_trustworthy_on, is_read_committed_snapshot_on, snapshot_isolation_state)
FROM sys.databases WHERE name NOT LIKE @ours AND name NOT LIKE @ledgers;
INSERT @state SELECT N'object master.' + name, CHECKSUM(modify_date) FROM master.sys.objects WHERE is_ms_shipped = 0;
INSERT @state SELECT N'object model.' + name, CHECKSUM(modify_date) FROM model.sys.objects WHERE is_ms_shipped = 0;
INSERT @state SELECT N'job ' + name, version_number FROM msdb.dbo.sysjobs;

INSERT @state SELECT N'linked server ' + name, CHECKSUM(modify_date) FROM sys.servers WHERE is_linked = 1;
INSERT @state SELECT N'credential ' + name, CHECKSUM(modify_date) FROM sys.credentials;
INSERT @state SELECT N'server trigger ' + name, CHECKSUM(modify_date, is_disabled) FROM sys.server_triggers;
INSERT @state SELECT N'endpoint ' + name, NULL FROM sys.endpoints WHERE endpoint_id > 65535;
INSERT @state SELECT N'audit ' + name, is_state_enabled FROM sys.server_audits;
INSERT @state SELECT N'event session ' + name, NULL FROM sys.server_event_sessions
WHERE name NOT IN (N'system_health', N'AlwaysOn_health', N'telemetry_xevents');

SELECT CONCAT(item, NCHAR(9), value) FROM @state;
