// Package double stands in for SQL Server in tests. It speaks enough TDS for
// go-mssqldb, and models databases, backups, sessions, locks and the ledger.
//
// It parses no T-SQL. It knows each of package sqlserver's batches by its
// first words, and does what that batch is meant to do. So it shows that the Go
// code is right, and cannot show that the T-SQL is.
//
// Any other batch is only noted in its database, unless it has a line that is
// FAIL, or that starts with CREATE LOGIN, CREATE DATABASE or ALTER LOGIN sa. These queries show the state:
//
//	SELECT batches    those that this database has been sent
//	SELECT databases
//	SELECT backups
//	SELECT env NAME   a variable of the server's process
package double

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"maps"
	"net"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Faults says how many calls of each kind fail before they start to succeed.
type Faults struct {
	Booting     int // logins that fail with 18456
	ModelLocked int // creates that fail with 1807
	InUse       int // drops that fail with 3702
}

// Options describes a server.
type Options struct {
	Password string // of sa, its one administrator
	Faults   Faults
	// TLS, if set, is required of every client. Otherwise none may offer it.
	TLS *tls.Config
	// Recovered, if set, is called when the server has refused its last login for booting.
	Recovered func()
}

type server struct {
	tls       *tls.Config
	recovered func()

	mu        sync.Mutex
	unlocked  *sync.Cond
	password  string
	faults    Faults
	databases map[string][]string // the batches of each
	backups   map[string][]string
	logins    map[string]bool
	sessions  map[net.Conn]string // the database of each
	locks     map[string]net.Conn
	ledger    map[any][]any
}

// Serve runs a server on the listener. It returns once the listener is closed and it has ended its sessions.
func Serve(listener net.Listener, o Options) {
	s := &server{
		password: o.Password, faults: o.Faults, tls: o.TLS, recovered: o.Recovered,
		databases: map[string][]string{"master": nil}, backups: map[string][]string{}, logins: map[string]bool{},
		sessions: map[net.Conn]string{}, locks: map[string]net.Conn{}, ledger: map[any][]any{},
	}
	s.unlocked = sync.NewCond(&s.mu)
	var sessions sync.WaitGroup
	defer sessions.Wait()
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		defer conn.Close() // each ends with the server
		sessions.Go(func() { s.serve(conn) })
	}
}

func (s *server) serve(conn net.Conn) {
	defer conn.Close()
	conn, ok := prelogin(conn, s.tls)
	if !ok {
		return
	}
	defer s.hangUp(conn)
	_, body, err := readMessage(conn)
	if err != nil {
		return
	}
	for reply := s.admit(conn, parseLogin(body)); writeReply(conn, reply) == nil; {
		kind, body, err := readMessage(conn)
		switch {
		case err != nil:
			return
		case kind == packetAttention:
			reply = done(doneAttention, 0)
		case kind == packetBatch, kind == packetRPC:
			reply = s.answer(conn, parseRequest(kind, body))
		default:
			reply = failure(fmt.Sprintf("the double does not model packets of type %d", kind), 1, 50000)
		}
	}
}

func (s *server) admit(conn net.Conn, l login) []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	l.database = cmp.Or(l.database, "master")
	if _, exists := s.databases[l.database]; !exists {
		return failure("Cannot open database "+l.database, 1, 4060)
	}
	booting := takeFault(&s.faults.Booting)
	if booting && s.faults.Booting == 0 && s.recovered != nil {
		s.recovered()
	}
	if booting || l.user != "sa" || l.password != s.password {
		return failure("Login failed for user '"+l.user+"'.", 1, 18456)
	}
	s.sessions[conn] = l.database
	return loginAck()
}

func (s *server) hangUp(conn net.Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	_ = conn.Close()
	delete(s.sessions, conn)
	maps.DeleteFunc(s.locks, func(_ string, holder net.Conn) bool { return holder == conn })
	s.unlocked.Broadcast()
}

// takeFault uses up one of a count of [Faults], and reports whether there was one left.
func takeFault(fault *int) bool {
	*fault--
	return *fault >= 0
}

func (s *server) answer(conn net.Conn, r request) []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	starts := func(prefix string) bool { return strings.HasPrefix(r.sql, prefix) }
	name, resource := r.named["@name"], r.named["@resource"]
	switch {
	case starts("SELECT 1"), starts("SELECT SUM(CAST(size"):
		return table([]any{int64(1)})
	case starts("SELECT batches"):
		return column(s.databases[s.sessions[conn]])
	case starts("SELECT databases"):
		return column(slices.Sorted(maps.Keys(s.databases)))
	case starts("SELECT backups"):
		return column(slices.Sorted(maps.Keys(s.backups)))
	case starts("SELECT env "):
		return column([]string{os.Getenv(strings.TrimPrefix(r.sql, "SELECT env "))})
	case s.sessions[conn] != "master":
		return s.note(s.sessions[conn], r.sql)

	case starts("SET NOCOUNT OFF"), starts("-- ledger:"):
	case strings.Contains(r.sql, ".dbo.entries"):
		return s.useLedger(r)
	case starts("-- lock:"):
		for s.locks[resource] != nil {
			s.unlocked.Wait()
		}
		s.locks[resource] = conn
	case starts("EXEC sys.sp_releaseapplock"):
		delete(s.locks, resource)
		s.unlocked.Broadcast()
	case starts("SELECT APPLOCK_TEST"):
		if s.locks[resource] != nil {
			return table([]any{int64(0)})
		}
		return table([]any{int64(1)})

	case starts("-- create:"):
		return s.create(name, s.databases[name])
	case starts("-- drop:"):
		return s.drop(name)
	case starts("-- seal:"):
		s.backups[name] = s.databases[name]
	case starts("-- unseal:"):
		delete(s.backups, name)
	case starts("-- clone:"):
		if batches, exists := s.backups[r.named["@template"]]; exists {
			return s.create(name, batches)
		}
		return failure("the template has been dropped", 1, 50000)
	case starts("-- state:"):
		return column(s.state(r.named["@ours"], r.named["@ledgers"]))
	case starts("CREATE DATABASE "):
		return s.note("master", r.sql)
	default:
		return failure("the double does not know this batch: "+r.sql, 1, 50000)
	}
	return changed(0)
}

func (s *server) note(database, batch string) []byte {
	for i, line := range strings.Split(batch, "\n") {
		login := strings.TrimPrefix(line, "CREATE ")
		switch {
		case line == "FAIL":
			return failure("Incorrect syntax near 'FAIL'.", i+1, 102)
		case s.logins[login]:
			return failure("The server principal already exists.", i+1, 15025)
		case strings.HasPrefix(line, "CREATE LOGIN "):
			s.logins[login] = true
		case strings.HasPrefix(line, "CREATE DATABASE "):
			s.databases[strings.TrimPrefix(line, "CREATE DATABASE ")] = nil
		case strings.HasPrefix(line, "ALTER LOGIN sa "):
			s.password = line
		}
	}
	s.databases[database] = append(slices.Clip(s.databases[database]), batch)
	return changed(0)
}

// state lists the logins, the password, and the databases that match neither LIKE pattern.
func (s *server) state(ours, ledgers string) []string {
	state := append(slices.Collect(maps.Keys(s.logins)), "login or role sa\t"+s.password)
	// These patterns have only sets of characters, which read the same as a regular expression.
	skipped := regexp.MustCompile("^(master|" + ours + "|" + ledgers + ")$")
	for name := range s.databases {
		if !skipped.MatchString(name) {
			state = append(state, "database "+name)
		}
	}
	return state
}

// The real server follows the error that matters with a general one.
func (s *server) create(name string, batches []string) []byte {
	if takeFault(&s.faults.ModelLocked) {
		return failure("Could not obtain exclusive lock on database 'model'.", 1, 1807, 1802)
	}
	s.databases[name] = batches
	return changed(0)
}

func (s *server) drop(name string) []byte {
	if takeFault(&s.faults.InUse) {
		return failure("Cannot drop database because it is currently in use.", 1, 3702)
	}
	for conn, database := range s.sessions {
		if database == name {
			_ = conn.Close()
		}
	}
	delete(s.databases, name)
	return changed(0)
}

// useLedger runs a statement of sqldb.Ledger. A row is id, name, state,
// template, owner, run, stamp, bytes and note.
func (s *server) useLedger(r request) []byte {
	v := r.values
	switch verb, _, _ := strings.Cut(r.sql, " "); verb {
	case "SELECT":
		return table(slices.Collect(maps.Values(s.ledger))...)
	case "INSERT":
		if s.ledger[v[0]] != nil {
			return failure("Violation of PRIMARY KEY constraint.", 1, 2627)
		}
		s.ledger[v[0]] = v
		return changed(1)
	case "UPDATE":
		if row := s.ledger[v[7]]; row != nil && row[1] == v[8] && row[2] == v[9] && row[4] == v[10] {
			copy(row[2:], v[:7])
			return changed(1)
		}
	case "DELETE":
		if row := s.ledger[v[0]]; row != nil && row[1] == v[1] {
			delete(s.ledger, v[0])
			return changed(1)
		}
	}
	return changed(0)
}
