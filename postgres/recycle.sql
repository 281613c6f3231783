-- The server's side of recycling; see recycle.go. The routines are in the ledger's
-- database, in a schema that is named for this text and replaces @schema.
--
-- A template's files, and the unchanged files of its clones, all have one time that
-- is long past. So a file with another time has changed, and a folder with another
-- time has gained or lost a file.
SELECT pg_advisory_xact_lock(0, 0);
CREATE SCHEMA IF NOT EXISTS @schema;

-- copies lists large objects that hold small files of templates, by the template's time.
CREATE TABLE IF NOT EXISTS @schema.copies (template oid, past timestamptz, file text, object oid);
CREATE INDEX IF NOT EXISTS copies_by_file ON @schema.copies (template, file);

-- run runs a shell command in the data directory's folder of databases.
CREATE OR REPLACE FUNCTION @schema.run(command text) RETURNS void LANGUAGE plpgsql AS $$ BEGIN
	EXECUTE format('COPY (SELECT WHERE false) TO PROGRAM %L', 'set -e; export LC_ALL=C; cd ./base; ' || command);
END $$;

CREATE OR REPLACE FUNCTION @schema.modified(database oid, file text) RETURNS timestamptz LANGUAGE sql
RETURN (pg_stat_file('base/' || database::text || '/' || file, true)).modification;

CREATE OR REPLACE FUNCTION @schema.is_past(modified timestamptz) RETURNS boolean LANGUAGE sql
RETURN modified < '2001-01-01 UTC';

-- backdate gives its template's time to a clone that nothing has connected to. A
-- template gets a time with its first clone, whose checkpoint has written out all its
-- buffers. That time is random, so that it differs from any that the template had before.
CREATE OR REPLACE FUNCTION @schema.backdate(template_name name, clone_name name) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
	template oid := oid FROM pg_database WHERE datname = template_name;
	clone oid := oid FROM pg_database WHERE datname = clone_name;
	unlinked bigint;
	command text := format('cd ./%s; exec touch -m -r ../%s/PG_VERSION . *', clone, template);
BEGIN
	PERFORM pg_advisory_xact_lock(0, 2) WHERE NOT @schema.is_past(@schema.modified(template, 'PG_VERSION'));
	IF NOT @schema.is_past(@schema.modified(template, 'PG_VERSION')) THEN -- unless another clone was quicker
		WITH outdated AS (DELETE FROM @schema.copies c WHERE past IS DISTINCT FROM @schema.modified(c.template, 'PG_VERSION') RETURNING object)
		SELECT count(lo_unlink(object)) INTO unlinked FROM outdated;
		-- PG_VERSION comes last, since it shows that the rest are done.
		command := format('cd ./%s; touch -m -t %s [!P]* PG_VERSION; cd ..; %s', template,
			to_char(timestamp '1990-01-01' + random() * interval '3650 days', 'YYYYMMDDHH24MI.SS'), command);
	END IF;
	PERFORM @schema.run(command);
END $$;

-- undo_backdating makes the next clone backdate a template again, after its files have
-- changed. All files of its earlier clones then count as changed.
CREATE OR REPLACE FUNCTION @schema.undo_backdating(template oid) RETURNS void LANGUAGE sql
RETURN (SELECT @schema.run(format('touch %s/PG_VERSION', template)) WHERE @schema.is_past(@schema.modified(template, 'PG_VERSION')));

-- write_files copies small files from a template over those in a folder, in less time
-- than cp takes to start. It cannot backdate them, so they are written again after each
-- test, until they are so many that cp is quicker.
CREATE OR REPLACE FUNCTION @schema.write_files(source oid, source_time timestamptz, files text[], folder oid) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
	name text;
	copy oid;
BEGIN
	FOREACH name IN ARRAY files LOOP
		copy := object FROM @schema.copies WHERE (template, past, file) = (source, source_time, name) LIMIT 1;
		IF copy IS NULL THEN
			copy := lo_import('base/' || source || '/' || name);
			INSERT INTO @schema.copies VALUES (source, source_time, name, copy);
		END IF;
		PERFORM lo_export(copy, 'base/' || folder || '/' || name);
	END LOOP;
END $$;

-- restore gives a folder to the database fresh, makes it equal to the template's, and
-- lets clients connect. The server must have nothing more to write to the folder.
--
-- The folder moves first. If a later step fails, autovacuum could otherwise visit the
-- used database, and find that its files no longer match its buffers.
CREATE OR REPLACE FUNCTION @schema.restore(template oid, folder oid, fresh oid) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
	past timestamptz := @schema.modified(template, 'PG_VERSION');
	prefix text := 'base/' || folder || '/';
	folder_changed boolean := @schema.modified(folder, '.') <> past;
	stale text[] := ARRAY(SELECT file FROM (SELECT pg_ls_dir(prefix)) listing(file) WHERE (pg_stat_file(prefix || file)).modification <> past);
	added text[] := '{}';
	move text := format('mv %s %s', folder, fresh);
BEGIN
	-- A checkpoint has just written pg_control. Under libfaketime, it may not seem so.
	IF @schema.is_past(past) IS NOT TRUE OR (pg_stat_file('global/pg_control')).modification <= past THEN
		RAISE 'file times do not show what has changed';
	END IF;
	IF folder_changed THEN
		added := ARRAY(SELECT unnest(stale) EXCEPT SELECT pg_ls_dir('base/' || template));
		stale := ARRAY(SELECT pg_ls_dir('base/' || template) EXCEPT (SELECT pg_ls_dir(prefix) EXCEPT SELECT unnest(stale)));
		IF EXISTS (SELECT FROM unnest(added) file WHERE file !~ '^[a-z0-9][a-z0-9_.]*$' OR file ~ '_init$') THEN
			RAISE 'the test has made an unlogged table, or a file that is not the server''s';
		END IF;
	END IF;
	IF NOT folder_changed AND cardinality(stale) <= 24
		AND (SELECT coalesce(sum((pg_stat_file('base/' || template || '/' || file)).size), 0) FROM unnest(stale) file) <= 256 * 1024
	THEN
		PERFORM @schema.run('exec ' || move);
		PERFORM @schema.write_files(template, past, stale, fresh);
	ELSE
		PERFORM @schema.run(concat_ws('; ', move, 'cd ./' || fresh,
			CASE WHEN added <> '{}' THEN 'rm ' || array_to_string(added, ' ') END,
			'cd ../' || template,
			CASE WHEN stale <> '{}' THEN format('cp -p %s ../%s', array_to_string(stale, ' '), fresh) END,
			CASE WHEN folder_changed THEN 'exec touch -m -r PG_VERSION ../' || fresh END));
	END IF;
	-- Autovacuum can change even a template, and files from before and after that may
	-- not fit together. pg_internal.init is only a cache, which any session may write again.
	IF EXISTS (SELECT FROM unnest(stale) file WHERE file <> 'pg_internal.init' AND @schema.modified(template, file) IS DISTINCT FROM past) THEN
		PERFORM @schema.undo_backdating(template);
		RAISE 'the template has changed';
	END IF;
	UPDATE pg_database SET datallowconn = true WHERE oid = fresh;
END $$;

-- recycle creates the database fresh_name with the files of the database used_name.
-- unlogged says that the template has an unlogged table.
CREATE OR REPLACE PROCEDURE @schema.recycle(template oid, used_name name, fresh_name name, unlogged boolean) LANGUAGE plpgsql AS $$
DECLARE
	used oid := oid FROM pg_database WHERE datname = used_name;
	fresh oid := pg_nextoid('pg_database', 'oid', 'pg_database_oid_index');
	settled boolean := false; -- the used database is known to have no dirty buffer
BEGIN
	-- The rename below would wait for the sessions too, but in steps of 100 ms.
	FOR attempt IN 1..1000 LOOP
		PERFORM pg_terminate_backend(pid) FROM pg_stat_get_activity(NULL) WHERE datid = used AND usesysid IS NOT NULL;
		EXIT WHEN NOT FOUND;
		PERFORM pg_sleep(0.001), pg_stat_clear_snapshot();
	END LOOP;

	-- These are the rows that CREATE DATABASE would make.
	INSERT INTO pg_database (SELECT copy.* FROM pg_database t, jsonb_populate_record(t, jsonb_build_object('oid', fresh, 'datname', fresh_name,
		'datdba', 10, 'datistemplate', false, 'datallowconn', false, 'datconnlimit', -1, 'datacl', NULL)) copy
	WHERE t.oid = template
		AND EXISTS (SELECT FROM pg_database WHERE oid = used AND NOT datistemplate)
		AND @schema.modified(used, '.') IS NOT NULL AND @schema.modified(fresh, '.') IS NULL
		-- All its files are in that one folder.
		AND NOT EXISTS (SELECT FROM pg_tablespace WHERE oid >= 16384)
		-- It can be dropped without a session in it.
		AND NOT EXISTS (SELECT FROM pg_subscription WHERE subdbid = used)
		AND NOT EXISTS (SELECT FROM pg_get_replication_slots() WHERE datoid = used)
		AND NOT EXISTS (SELECT FROM pg_prepared_xact() WHERE dbid = used)
		-- No standby or backup depends on the write-ahead log, which leaves recycling out.
		AND NOT EXISTS (SELECT FROM pg_stat_get_wal_senders()));
	IF NOT FOUND THEN
		RAISE 'the database cannot be recycled';
	END IF;
	INSERT INTO pg_shdepend SELECT fresh, classid, objid, objsubid, refclassid, refobjid, deptype FROM pg_shdepend WHERE dbid = template;
	IF unlogged AND to_regclass('zukhruf.pg_buffercache') IS NULL THEN
		PERFORM pg_advisory_xact_lock(0, 0);
		CREATE EXTENSION IF NOT EXISTS pg_buffercache SCHEMA zukhruf;
	END IF;
	COMMIT; -- so that the folder always belongs to some database

	-- A rename fails if the database has any session, even an autovacuum worker's, and
	-- its lock keeps them all out until the transaction ends.
	EXECUTE format('ALTER DATABASE %1$I RENAME TO %2$I; ALTER DATABASE %2$I RENAME TO %1$I', used_name, used_name || '_locked');
	CHECKPOINT;
	-- A checkpoint does not write out the buffers of unlogged tables. Eviction does.
	IF unlogged THEN
		IF to_regproc('zukhruf.pg_buffercache_evict') IS NOT NULL THEN -- from version 17
			PERFORM zukhruf.pg_buffercache_evict(bufferid) FROM zukhruf.pg_buffercache WHERE reldatabase = used AND isdirty;
			settled := NOT FOUND;
		END IF;
		IF NOT settled AND EXISTS (SELECT FROM zukhruf.pg_buffercache WHERE reldatabase = used AND isdirty) THEN
			RAISE 'the server may still write to an unlogged table';
		END IF;
	END IF;
	PERFORM @schema.restore(template, used, fresh);
END $$;
