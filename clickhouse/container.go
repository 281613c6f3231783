package clickhouse

import (
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"html"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/zukhruf-testing/zukhruf/internal/container"
	"github.com/zukhruf-testing/zukhruf/internal/db/sqldb"
)

const (
	nativePort = 9000
	httpPort   = 8123

	// defaultUser is the user that ClickHouse assumes wherever none is named.
	defaultUser = "default"
	// otherUser is the test's user when the schema needs [loopbackUser]. ClickHouse
	// cannot ask one user for a password from some addresses and not from others.
	otherUser = "zukhruf"

	// skipUserSetup is the variable that makes the entrypoint leave the image's
	// users unchanged.
	skipUserSetup = "CLICKHOUSE_SKIP_USER_SETUP"

	// clustersVariable, in Options.Env, lists the clusters that the server has
	// besides "default", with commas between them.
	clustersVariable = "ZUKHRUF_CLICKHOUSE_CLUSTERS"
	// replicaPathVariable, in Options.Env, is the server's default_replica_path.
	replicaPathVariable = "ZUKHRUF_CLICKHOUSE_REPLICA_PATH"
	// fallbackUserVariable, in Options.Env, is the test's user where it would otherwise be [defaultUser].
	fallbackUserVariable = "ZUKHRUF_CLICKHOUSE_USER"
	// secretVariable holds the password of [clusterUser].
	secretVariable = "ZUKHRUF_CLICKHOUSE_CLUSTER_PASSWORD"
)

//go:embed container/server.xml
var serverConfig []byte

// xmlName matches what can name an element in the server's configuration.
var xmlName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_-]*$`)

func imageDefaults(c sqldb.Config) (user, database string) {
	if user = c.Variable("CLICKHOUSE_USER"); user == "" || user == defaultUser {
		user = c.Env[fallbackUserVariable]
	}
	return user, c.Variable("CLICKHOUSE_DB")
}

// containerOptions leaves the data in the image's own volume, because a tmpfs
// there would hide data that is baked into the image. Nothing waits for the
// disk: the server would sync only its metadata and Keeper's log, and both
// syncs are turned off.
func containerOptions(c sqldb.Config) (container.Options, error) {
	if !xmlName.MatchString(c.User) {
		return container.Options{}, fmt.Errorf("Options.User: the image takes only letters, digits, _ and -, not %q", c.User)
	}
	if strings.ContainsAny(c.Password, "<&") || strings.ContainsFunc(c.Password, unicode.IsControl) || c.Password != strings.TrimSpace(c.Password) {
		return container.Options{}, errors.New("Options.Password: images paste it into XML, so it cannot hold <, &, a control character, or a space at either end")
	}
	for _, variable := range []string{skipUserSetup, "CLICKHOUSE_PASSWORD_FILE"} {
		if value := c.Variable(variable); value != "" && value != "0" && c.Password == "" {
			return container.Options{}, fmt.Errorf("%s is set, so the image takes no password from us: give its own as Options.Password", variable)
		}
	}
	users, err := usersConfig(c)
	if err != nil {
		return container.Options{}, err
	}
	clusters, err := clustersConfig(c.Env[clustersVariable], c.Env[replicaPathVariable])
	if err != nil {
		return container.Options{}, err
	}
	return container.Options{
		Port:    nativePort,
		Ports:   []string{strconv.Itoa(httpPort)},
		Env:     map[string]string{"CLICKHOUSE_USER": c.User, "CLICKHOUSE_DEFAULT_ACCESS_MANAGEMENT": "1"},
		Secrets: map[string]string{secretVariable: rand.Text()},
		// The server merges each folder's files in name order. Ours come first in
		// config.d, so that the image's own win. In users.d, ours must follow the
		// default-user.xml that the entrypoint writes.
		Files: []container.File{
			{Target: "/etc/clickhouse-server/config.d/00-zukhruf.xml", Content: serverConfig},
			{Target: "/etc/clickhouse-server/config.d/00-zukhruf-clusters.xml", Content: clusters},
			{Target: "/etc/clickhouse-server/users.d/zukhruf.xml", Content: users},
		},
	}, nil
}

// allRights adds the rights that the entrypoint's user needs to manage named
// collections and to GRANT ALL.
const allRights = `<%s>
	<named_collection_control>1</named_collection_control>
	<show_named_collections>1</show_named_collections>
	<show_named_collections_secrets>1</show_named_collections_secrets>
</%[1]s>`

// loopbackUser puts back the passwordless user that the entrypoint removes. A
// dictionary over a local table logs in as that user, from 127.0.0.1.
//
// The network is a subnet that contains ::1, which is how the server sees
// 127.0.0.1 too. It cannot be either single address: the server takes those to
// mean all of the container's own addresses, and rootless Podman forwards
// published ports from one of them. The user would then be open to the outside.
const loopbackUser = `<default>
	<password></password>
	<networks><ip>::/127</ip></networks>
	<profile>default</profile>
	<quota>default</quota>
</default>`

// clusterUser is the user with which the server logs in to itself, when a query
// makes it treat its cluster's replica as remote. It has its own password
// because from_env parses a variable as XML, which the test's password may not
// be.
const clusterUser = `<zukhruf_cluster>
	<password from_env="` + secretVariable + `"/>
	<networks><ip>127.0.0.1</ip><ip>::1</ip></networks>
	<profile>default</profile>
	<quota>default</quota>
</zukhruf_cluster>`

func usersConfig(c sqldb.Config) ([]byte, error) {
	config := []byte("<clickhouse><users>" + clusterUser)
	if c.Variable(skipUserSetup) != "1" {
		config = fmt.Appendf(config, allRights, c.User)
		if c.User != defaultUser {
			config = append(config, loopbackUser...)
		}
	}
	config = append(config, "</users><profiles><default>"...)
	settings := map[string]string{"fsync_metadata": "0"} // the sync matters only after a crash
	maps.Copy(settings, c.Settings)
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		if !xmlName.MatchString(name) {
			return nil, fmt.Errorf("Options.Settings: %q is not the name of a setting", name)
		}
		config = fmt.Appendf(config, "<%s>%s</%[1]s>", name, html.EscapeString(settings[name]))
	}
	return append(config, "</default></profiles></clickhouse>"...), nil
}

// clusterOfOne is a cluster whose only replica is the server itself.
const clusterOfOne = `<%s><shard><replica>
	<host>localhost</host>
	<port>9000</port>
	<user>zukhruf_cluster</user>
	<password from_env="` + secretVariable + `"/>
</replica></shard></%[1]s>`

// clustersConfig returns the configuration for the values of [clustersVariable]
// and [replicaPathVariable].
func clustersConfig(list, replicaPath string) ([]byte, error) {
	names := append(strings.FieldsFunc(list, func(r rune) bool { return r == ',' }), "default")
	slices.Sort(names)
	config := []byte("<clickhouse><remote_servers>")
	for _, name := range slices.Compact(names) {
		if !xmlName.MatchString(name) {
			return nil, fmt.Errorf("Options.Env: %s: a cluster's name takes only letters, digits, _ and -, not %q", clustersVariable, name)
		}
		config = fmt.Appendf(config, clusterOfOne, name)
	}
	config = append(config, "</remote_servers>"...)
	if replicaPath != "" {
		config = fmt.Appendf(config, "<default_replica_path>%s</default_replica_path>", html.EscapeString(replicaPath))
	}
	return append(config, "</clickhouse>"...), nil
}
