-- lock: takes @resource until the session ends or releases it.
DECLARE @granted int;
EXEC @granted = sys.sp_getapplock @Resource = @resource, @LockMode = 'Exclusive', @LockOwner = 'Session', @LockTimeout = -1;
IF @granted < 0 THROW 50000, 'sp_getapplock refused the lock', 1;
