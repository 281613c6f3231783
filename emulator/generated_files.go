package emulator

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/accounts"
	"github.com/zukhruf-testing/zukhruf/emulator/internal/spec"
	"github.com/zukhruf-testing/zukhruf/emulator/internal/vfs"
	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

// generatedFiles returns the files that every container has, and that follow its
// state. Those in /dev and /proc are included only withKernel.
func (c containerRecord) generatedFiles(tx *service.Tx, withKernel bool) map[string]func() vfs.File {
	text := func(content func() string) func() vfs.File {
		return func() vfs.File { return vfs.File{Mode: 0o644, ModTime: c.Created, Data: []byte(content())} }
	}
	generated := map[string]func() vfs.File{
		"/etc/hostname":    text(func() string { return c.Config.Hostname + "\n" }),
		"/etc/hosts":       text(func() string { return c.hostsFile() }),
		"/etc/resolv.conf": text(func() string { return c.resolvConf() }),
		"/etc/passwd":      text(func() string { passwd, _ := accounts.Files(c.Config.User); return passwd }),
		"/etc/group":       text(func() string { _, group := accounts.Files(c.Config.User); return group }),
	}
	if withKernel {
		generated["/dev/null"] = func() vfs.File { return vfs.File{Mode: fs.ModeDevice | fs.ModeCharDevice | 0o666} }
		generated["/proc/net"] = func() vfs.File { return vfs.File{Mode: fs.ModeDir | 0o555} }
		generated["/proc/net/tcp"] = text(func() string { return liveStateOf(tx).currentRun(c.ID).tcpTable() })
	}
	return generated
}

func (c containerRecord) hostsFile() string {
	var hosts strings.Builder
	hosts.WriteString("127.0.0.1\tlocalhost\n::1\tlocalhost ip6-localhost ip6-loopback\n")
	for _, entry := range c.Host.ExtraHosts {
		name, address, _ := strings.Cut(entry, ":")
		if address == "host-gateway" {
			address = defaultBridgeSubnet.Addr().Next().String()
		}
		fmt.Fprintf(&hosts, "%s\t%s\n", address, name)
	}
	names := c.Config.Hostname
	if c.Config.Domainname != "" {
		names += "." + c.Config.Domainname + " " + names
	}
	for _, e := range c.Endpoints {
		if e.IPAddress.IsValid() {
			fmt.Fprintf(&hosts, "%s\t%s\n", e.IPAddress, names)
		}
	}
	return hosts.String()
}

// resolvConf never names the host's DNS servers, which the engine would copy.
func (c containerRecord) resolvConf() string {
	var conf strings.Builder
	options := c.Host.DNSOptions
	if len(c.Host.DNS) == 0 || slices.ContainsFunc(c.Endpoints, func(e endpoint) bool { return spec.UserDefined(e.Network) }) {
		conf.WriteString("nameserver 127.0.0.11\n")
		options = append(slices.Clip(options), "ndots:0")
	} else {
		for _, server := range c.Host.DNS {
			fmt.Fprintln(&conf, "nameserver", server)
		}
	}
	if len(c.Host.DNSSearch) > 0 {
		fmt.Fprintln(&conf, "search", strings.Join(c.Host.DNSSearch, " "))
	}
	if len(options) > 0 {
		fmt.Fprintln(&conf, "options", strings.Join(options, " "))
	}
	return conf.String()
}

// tcpTable is /proc/net/tcp with the listeners only. Port waits read it.
func (run *containerRun) tcpTable() string {
	var table strings.Builder
	table.WriteString("  sl  local_address rem_address   st tx_queue rx_queue tr tm->when retrnsmt   uid  timeout inode\n")
	if run != nil {
		for i, port := range run.ports.Listening() {
			fmt.Fprintf(&table, "%4d: 00000000:%04X 00000000:0000 0A 00000000:00000000 00:00000000 00000000     0        0 0\n", i, port)
		}
	}
	return table.String()
}
