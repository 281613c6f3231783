package compose

import (
	"fmt"
	"slices"
	"strings"

	"github.com/distribution/reference"
)

// isolate changes the model so that it shares no name and no host port with another copy
// of the stack, and so that everything it creates belongs to the group.
func (p *project) isolate() {
	p.rename("volumes")
	networks := p.rename("networks")
	p.freeAddresses()
	containers, images := map[string]string{}, map[string]string{}
	for name, service := range p.services() {
		delete(service, "profiles") // the model holds only the services that are to run
		p.label(service)
		p.publish(service)
		if fixed := service.text("container_name"); fixed != "" {
			containers[fixed] = p.group.Name + "-" + name + "-1"
			service["container_name"] = containers[fixed]
			for _, network := range service.children("networks") {
				network["aliases"] = append(network.list("aliases"), fixed)
			}
		}
		if build := service.child("build"); build != nil {
			own := p.group.Name + ":" + name
			images[fullImageName(service.text("image"))] = own
			service["image"], service["pull_policy"] = own, "never"
			p.label(build)
			delete(build, "tags")
			delete(build, "cache_to")
		}
	}
	for _, service := range p.services() {
		if own, built := images[fullImageName(service.text("image"))]; built {
			service["image"], service["pull_policy"] = own, "never"
		}
		if own, renamed := networks[service.text("network_mode")]; renamed {
			service["network_mode"] = own
		}
		renameContainers(service, containers)
	}
}

func (p *project) label(o object) {
	for key, value := range p.group.Labels {
		o.ensure("labels")[key] = value
	}
}

// rename gives the stack's own volumes or networks names that start with the group's. It
// returns the new names by the old ones.
func (p *project) rename(kind string) map[string]string {
	names := map[string]string{}
	prefix := p.group.Name + "_"
	for _, o := range p.model.children(kind) {
		if old := o.text("name"); !o.external() {
			names[old] = prefix + strings.TrimPrefix(old, prefix)
			o["name"] = names[old]
			p.label(o)
		}
	}
	return names
}

// freeAddresses lets the engine choose each bridge network's interface name and subnet.
// A subnet stays if a service has a fixed address in it.
func (p *project) freeAddresses() {
	fixed := map[string]bool{}
	for _, service := range p.services() {
		for key, link := range service.children("networks") {
			fixed[key] = fixed[key] || link["ipv4_address"] != nil || link["ipv6_address"] != nil
		}
	}
	for key, network := range p.model.children("networks") {
		if driver := network.text("driver"); driver == "" || driver == "bridge" {
			delete(network.child("driver_opts"), "com.docker.network.bridge.name")
			// Before Docker 27, IPv6 needs a subnet in the file.
			if !fixed[key] && network["enable_ipv6"] != true {
				delete(network, "ipam")
			}
		}
	}
}

// publish has the engine choose the host's side of each port.
func (p *project) publish(service object) {
	var ports []any
	for _, port := range containerPorts(service) {
		ports = append(ports, map[string]any{"target": port.target, "protocol": port.protocol, "host_ip": p.group.PublishIP.String()})
	}
	if len(ports) > 0 {
		service["ports"] = ports
	}
}

type port struct {
	target   any // a JSON number
	protocol string
}

func (p port) String() string { return fmt.Sprintf("%v/%s", p.target, p.protocol) }

// containerPorts returns the container's side of a service's ports, once each and in order.
func containerPorts(service object) (ports []port) {
	for _, item := range service.items("ports") {
		if p := (port{item["target"], item.text("protocol")}); !slices.Contains(ports, p) {
			ports = append(ports, p)
		}
	}
	return ports
}

// renameContainers updates a service's references to containers by their fixed names, which
// would otherwise lead to the developer's stack.
func renameContainers(service object, names map[string]string) {
	rename := func(value any, prefix string) any {
		text, _ := value.(string)
		rest, ok := strings.CutPrefix(text, prefix)
		if name, _, _ := strings.Cut(rest, ":"); ok && names[name] != "" {
			return prefix + names[name] + rest[len(name):]
		}
		return value
	}
	for _, key := range []string{"network_mode", "ipc", "pid"} {
		if service[key] != nil {
			service[key] = rename(service[key], "container:")
		}
	}
	for key, prefix := range map[string]string{"volumes_from": "container:", "external_links": ""} {
		for i, value := range service.list(key) {
			service.list(key)[i] = rename(value, prefix)
		}
	}
}

// fullImageName gives one spelling to names such as app and docker.io/library/app:latest.
func fullImageName(name string) string {
	if parsed, err := reference.ParseDockerRef(name); err == nil {
		return parsed.String()
	}
	return name
}
