package viamysql

import (
	"context"
	"net"

	"github.com/go-sql-driver/mysql"

	"github.com/zukhruf-testing/zukhruf/internal/engine"
)

// directNetwork is the name under which the driver knows [engine.Dial]. It is in no DSN.
const directNetwork = "zukhruf-direct"

func init() {
	dial := engine.Dial(new(net.Dialer).DialContext)
	mysql.RegisterDialContext(directNetwork, func(ctx context.Context, addr string) (net.Conn, error) { return dial(ctx, "tcp", addr) })
}

// ParseDSN returns the configuration of a connection that we open. It turns off the
// driver's log, which would write to stderr whenever a connection breaks.
func ParseDSN(dsn string) (*mysql.Config, error) {
	config, err := mysql.ParseDSN(dsn)
	if err != nil {
		return nil, err
	}
	config.Logger = &mysql.NopLogger{}
	if engine.HasDirect(config.Addr) {
		config.Net = directNetwork
	}
	return config, nil
}
