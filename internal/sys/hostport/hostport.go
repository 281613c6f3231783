// Package hostport parses addresses that have a numeric port.
package hostport

import (
	"fmt"
	"net"
	"strconv"
)

// Split splits "host:port". The host may be empty.
func Split(addr string) (host string, port int, err error) {
	host, digits, err := net.SplitHostPort(addr)
	if err != nil {
		return "", 0, err
	}
	number, err := strconv.ParseUint(digits, 10, 16)
	if err != nil || number == 0 {
		return "", 0, fmt.Errorf("address %s: the port must be a number from 1 to 65535", addr)
	}
	return host, int(number), nil
}
