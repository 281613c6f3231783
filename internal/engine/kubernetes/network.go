package kubernetes

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/network"
	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/internal/engine/label"
	"github.com/zukhruf-testing/zukhruf/internal/sys/shell"
)

// All pods can reach one another, so a network is no object of the cluster. It only says whose
// names a container finds in its /etc/hosts. With Services in place of that, a namespace's jobs
// could not use the same alias at once.

// NetworkCreate remembers a network in this process.
func (e *Engine) NetworkCreate(_ context.Context, name string, o client.NetworkCreateOptions) (client.NetworkCreateResult, error) {
	e.networks.Store(name, network.Network{ID: name, Name: name, Labels: o.Labels})
	return client.NetworkCreateResult{ID: name}, nil
}

// NetworkInspect describes a network that this process has made.
func (e *Engine) NetworkInspect(_ context.Context, name string, _ client.NetworkInspectOptions) (client.NetworkInspectResult, error) {
	n, ok := e.networks.Load(name)
	if !ok {
		return client.NetworkInspectResult{}, errdefs.ErrNotFound.WithMessage("no such network: " + name)
	}
	return client.NetworkInspectResult{Network: network.Inspect{Network: n.(network.Network)}}, nil
}

// NetworkRemove forgets a network.
func (e *Engine) NetworkRemove(_ context.Context, name string, _ client.NetworkRemoveOptions) (client.NetworkRemoveResult, error) {
	e.networks.Delete(name)
	return client.NetworkRemoveResult{}, nil
}

// NetworkList lists nothing, since no network can be left behind.
func (e *Engine) NetworkList(context.Context, client.NetworkListOptions) (client.NetworkListResult, error) {
	return client.NetworkListResult{}, nil
}

// NetworkConnect joins a draft to a network. A shared server that has a pod is on its networks already.
func (e *Engine) NetworkConnect(_ context.Context, name string, o client.NetworkConnectOptions) (client.NetworkConnectResult, error) {
	if d := e.draft(o.Container); d != nil {
		d.join(name, o.EndpointConfig)
	}
	return client.NetworkConnectResult{}, nil
}

// join puts the draft on a network, under its aliases and any name or host name that the user chose.
func (d *draft) join(name string, settings *network.EndpointSettings) {
	names := []string{d.Config.Hostname}
	if !strings.HasPrefix(d.Name, label.NamePrefix) {
		names = append(names, d.Name)
	}
	if settings != nil {
		names = append(names, settings.Aliases...)
	}
	d.Networks[name] = distinct(names)
}

// distinct sorts names, and drops repeated and empty ones.
func distinct(names []string) []string {
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(names))), func(name string) bool { return name == "" })
}

func (r record) ownNames() []string {
	return distinct(slices.Concat(slices.Collect(maps.Values(r.Networks))...))
}

// peers returns the names that a container should find for the others on its networks. Another
// run's container is left out, even on the network of shared servers.
func (r record) peers(all []*pod) (entries []hostEntry) {
	for _, p := range all {
		other := p.record()
		run := other.Labels[label.Run]
		if other.ID == r.ID || !p.running() || p.Metadata.deleted() || p.Status.PodIP == "" || run != "" && run != r.Labels[label.Run] {
			continue
		}
		var names []string
		for name := range r.Networks {
			if aliases, joined := other.Networks[name]; joined {
				names = append(append(names, aliases...), shortID(other.ID))
			}
		}
		if len(names) > 0 {
			entries = append(entries, hostEntry{p.Status.PodIP, distinct(names)})
		}
	}
	return entries
}

func (e *Engine) peersOf(ctx context.Context, r record) ([]hostEntry, error) {
	if len(r.Networks) == 0 {
		return nil, nil
	}
	found, err := e.api.listPods(ctx, idLabel)
	return r.peers(found.Items), err
}

func (e *Engine) rememberPeers(id string, peers []hostEntry) {
	e.hostsMu.Lock()
	defer e.hostsMu.Unlock()
	e.hosts[id] = peers
}

// owns reports whether this process has started a container for itself, and has not removed it.
func (e *Engine) owns(id string) bool {
	e.hostsMu.Lock()
	defer e.hostsMu.Unlock()
	_, ok := e.hosts[id]
	return ok
}

func (e *Engine) forgetPeers(id string) {
	e.hostsMu.Lock()
	defer e.hostsMu.Unlock()
	delete(e.hosts, id)
}

// extraHosts reads entries of the form name:address.
func extraHosts(pairs []string) (entries []hostEntry, err error) {
	for _, pair := range pairs {
		name, address, _ := strings.Cut(pair, ":")
		if _, err := netip.ParseAddr(address); err != nil {
			return nil, Unsupported("the extra host " + pair)
		}
		entries = append(entries, hostEntry{address, []string{name}})
	}
	return entries, nil
}

const (
	// hostsVolume holds the /etc/hosts of a pod that does not use the kubelet's.
	hostsVolume = "hosts"
	hostsFile   = "/" + hostsVolume + "/hosts"
)

// writeHosts returns the sh command that writes a hosts file. ip is the pod's own address, as a word of sh.
func writeHosts(file, ip string, own []string, others []hostEntry) string {
	rest := " " + strings.Join(own, " ") + "\n127.0.0.1 localhost\n::1 localhost ip6-localhost ip6-loopback\n"
	for _, entry := range others {
		rest += entry.IP + " " + strings.Join(entry.Hostnames, " ") + "\n"
	}
	return fmt.Sprintf("printf %%s%%s %s %s >%s", ip, shell.Quote(rest), file)
}

// addHosts gives a pod the names of the containers that are running already. If it has aliases
// itself, only an init container can know their address.
func (b *podBuilder) addHosts(d *draft, peers []hostEntry) error {
	entries, err := extraHosts(d.HostConfig.ExtraHosts)
	entries = append(entries, peers...)
	// The kubelet takes only lower-case DNS names, and Docker also allows an underscore.
	plain := !slices.ContainsFunc(entries, func(e hostEntry) bool {
		return strings.Trim(strings.Join(e.Hostnames, ""), "abcdefghijklmnopqrstuvwxyz0123456789.-") != ""
	})
	if len(d.ownNames()) == 0 && plain {
		b.spec.HostAliases = entries
		return err
	}
	b.spec.Volumes = append(b.spec.Volumes, volume{Name: hostsVolume, EmptyDir: new(emptyDir)})
	b.setupMounts = append(b.setupMounts, volumeMount{Name: hostsVolume, MountPath: "/" + hostsVolume})
	b.setup = append(b.setup, writeHosts(hostsFile, `"$POD_IP"`, append(d.ownNames(), b.spec.Hostname), entries))
	b.main.VolumeMounts = append(b.main.VolumeMounts, volumeMount{Name: hostsVolume, MountPath: "/etc/hosts", SubPath: "hosts"})
	return err
}

// announce is called when a container has started. It updates the /etc/hosts of each container
// of this process that lacks another's alias.
func (e *Engine) announce(ctx context.Context, started *pod) error {
	if len(started.record().Networks) == 0 {
		return nil
	}
	found, err := e.api.listPods(ctx, idLabel)
	if err != nil {
		return err
	}
	var errs []error
	for _, p := range found.Items {
		r := p.record()
		if e.lacksAlias(r.ID, r.peers(found.Items)) && p.running() && sharesNetwork(r, started.record()) {
			errs = append(errs, e.updateHosts(ctx, p))
		}
	}
	return errors.Join(errs...)
}

func sharesNetwork(a, b record) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(a.Networks)), func(name string) bool {
		_, joined := b.Networks[name]
		return joined
	})
}

// lacksAlias reports whether this process has started the container, and has not told it of a
// peer that has more names than its short id.
func (e *Engine) lacksAlias(id string, peers []hostEntry) bool {
	e.hostsMu.Lock()
	defer e.hostsMu.Unlock()
	known, ours := e.hosts[id]
	return ours && slices.ContainsFunc(peers, func(peer hostEntry) bool {
		return len(peer.Hostnames) > 1 && !slices.ContainsFunc(known, func(k hostEntry) bool { return k.IP == peer.IP && slices.Equal(k.Hostnames, peer.Hostnames) })
	})
}

// updateHosts rewrites a running pod's /etc/hosts.
func (e *Engine) updateHosts(ctx context.Context, p *pod) error {
	// Updates take turns, so that none overwrites a later one's file.
	e.updatingHosts.Lock()
	defer e.updatingHosts.Unlock()
	r := p.record()
	peers, err := e.peersOf(ctx, r)
	if err != nil || !e.lacksAlias(r.ID, peers) {
		return err
	}
	request, err := e.readRequest(ctx, p)
	if err == nil {
		extra, _ := extraHosts(request.HostConfig.ExtraHosts) // they were checked at the start
		err = e.replaceHosts(ctx, p, func(file string) string {
			return writeHosts(file, p.Status.PodIP, append(r.ownNames(), p.Spec.Hostname), append(extra, peers...))
		})
	}
	if err == nil {
		e.rememberPeers(r.ID, peers)
	} else if _, stopped := e.findRunning(ctx, r.ID); !errdefs.IsNotFound(stopped) && !errdefs.IsConflict(stopped) {
		return fmt.Errorf("adding an alias to the /etc/hosts of %s: %w", p.Metadata.Name, err)
	}
	return nil
}

// replaceHosts runs the command that write returns for the path of the pod's hosts file. If the
// container has no sh or does not run as root, an ephemeral container runs it.
func (e *Engine) replaceHosts(ctx context.Context, p *pod, write func(file string) string) error {
	if _, err := e.api.shell(ctx, p.Metadata.Name, write("/etc/hosts")); err == nil {
		return nil
	}
	helper, err := e.pullName(helperImage)
	if err != nil {
		return err
	}
	c := newContainer("hosts-"+randomID()[:8], helper, "sh", "-c", write("/etc/hosts"))
	if slices.ContainsFunc(p.Spec.Volumes, func(v volume) bool { return v.Name == hostsVolume }) {
		c = newContainer(c.Name, helper, "sh", "-c", write(hostsFile))
		c.VolumeMounts = []volumeMount{{Name: hostsVolume, MountPath: "/" + hostsVolume}}
	}
	change := fields{"spec": fields{"ephemeralContainers": []podContainer{c}}}
	if err := e.api.call(ctx, http.MethodPatch, pods+"/"+p.Metadata.Name+"/ephemeralcontainers", nil, change, nil); err != nil {
		return err
	}
	return e.awaitPod(ctx, p.record().ID, func(p *pod) (bool, error) {
		s := p.statusOf(c.Name)
		if exit := s.State.Terminated; exit != nil && exit.ExitCode != 0 {
			return true, fmt.Errorf("the container %s exited with code %d", c.Name, exit.ExitCode)
		}
		return s.State.Terminated != nil || !p.running(), s.failure()
	})
}
