package compose

import (
	"maps"
	"strings"
)

// object is a mapping in the output of docker compose config. The model is not decoded
// into structs, so that attributes that this package does not know reach Compose unchanged.
// Its methods return zero values for what is missing.
type object map[string]any

func (o object) text(key string) string {
	text, _ := o[key].(string)
	return text
}

// path returns a text in which Compose has doubled each dollar sign, with those undone.
func (o object) path(key string) string { return strings.ReplaceAll(o.text(key), "$$", "$") }

func (o object) list(key string) []any {
	list, _ := o[key].([]any)
	return list
}

func (o object) child(key string) object {
	child, _ := o[key].(map[string]any)
	return child
}

// ensure is child, but adds an empty mapping if there is none.
func (o object) ensure(key string) object {
	if o.child(key) == nil {
		o[key] = map[string]any{}
	}
	return o.child(key)
}

// children returns a mapping of mappings, such as the services.
func (o object) children(key string) map[string]object {
	children := map[string]object{}
	for name := range maps.Keys(o.child(key)) {
		children[name] = o.child(key).ensure(name)
	}
	return children
}

// items returns a list of mappings, such as a service's ports.
func (o object) items(key string) (items []object) {
	for _, item := range o.list(key) {
		if mapping, ok := item.(map[string]any); ok {
			items = append(items, mapping)
		}
	}
	return items
}

// external reports whether a volume or a network is one that Compose does not create.
func (o object) external() bool { return o["external"] != nil && o["external"] != false }
