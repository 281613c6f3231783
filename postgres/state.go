package postgres

import (
	"context"

	"github.com/zukhruf-testing/zukhruf/internal/db/ledger"
	"github.com/zukhruf-testing/zukhruf/internal/db/sqlrows"
)

// selectState lists the server's state. It leaves out whatever is tied to one
// of our databases, since that is dropped with the database.
const selectState = `
WITH others AS MATERIALIZED (
	SELECT oid, datname, datdba, datacl, datallowconn, datconnlimit, datistemplate FROM pg_database
	WHERE datname !~ '^` + ledger.NamePrefix + `([0-9a-f]{16}|ledger_[0-9a-f]{8}(` + imageSuffix + `)?)$')
SELECT 'role ' || rolname || E'\t' || hashtextextended(r::text, 0) FROM pg_authid r
UNION ALL SELECT 'members of ' || roleid::regrole || E'\t' || m::text FROM pg_auth_members m
UNION ALL SELECT 'settings of a role or database' || E'\t' || hashtextextended(s::text, 0) FROM pg_db_role_setting s
	WHERE setdatabase = 0 OR setdatabase IN (SELECT oid FROM others)
UNION ALL SELECT 'database ' || datname || E'\t' || d::text FROM others d
UNION ALL SELECT E'a comment\t' || hashtextextended(c::text, 0) FROM pg_shdescription c
	WHERE classoid <> 'pg_database'::regclass OR objoid IN (SELECT oid FROM others)
UNION ALL SELECT 'tablespace ' || spcname || E'\t' || t::text FROM pg_tablespace t
UNION ALL SELECT 'replication slot ' || slot_name FROM pg_get_replication_slots() WHERE NOT temporary AND (datoid IS NULL OR datoid IN (SELECT oid FROM others))
UNION ALL SELECT 'replication origin ' || roname FROM pg_replication_origin WHERE roname !~ '^pg_'
UNION ALL SELECT 'prepared transaction ' || gid FROM pg_prepared_xact() WHERE dbid IN (SELECT oid FROM others)
UNION ALL SELECT E'ALTER SYSTEM\t' || extract(epoch FROM (pg_stat_file('postgresql.auto.conf', true)).modification) || ' ' ||
	hashtextextended(pg_read_file('postgresql.auto.conf', 0, 1 << 20, true), 0) WHERE pg_stat_file('postgresql.auto.conf', true) IS DISTINCT FROM NULL`

func (a *admin) ServerState(ctx context.Context) ([]string, error) {
	if a.version < 15 {
		return sqlrows.Column(ctx, a.db, selectState)
	}
	return sqlrows.Column(ctx, a.db, selectState+` UNION ALL SELECT 'grants on ' || parname || E'\t' || paracl::text FROM pg_parameter_acl`)
}
