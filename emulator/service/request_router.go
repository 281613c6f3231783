package service

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// router matches paths itself, because http.ServeMux allows a wildcard of
// several segments only at the end, and redirects paths that it finds unclean.
type router map[string][]*pattern // by method, most literal first

type pattern struct {
	*Route
	segments []segment
	literals int
	wildcard int // index of the {name...} segment, or -1
}

type segment struct {
	text  string // the literal, or the parameter's name
	param bool
}

// maxParams lets a call hold its parameters without allocating.
const maxParams = 4

func newRouter(routes []Route) (router, error) {
	r := router{}
	shapes := map[string]bool{}
	for i := range routes {
		p, shape, err := parsePattern(&routes[i])
		if err != nil {
			return nil, fmt.Errorf("route %s %s: %w", routes[i].Method, routes[i].Path, err)
		}
		if shapes[shape] {
			return nil, fmt.Errorf("route %s %s is declared twice", p.Method, p.Path)
		}
		shapes[shape] = true
		r[p.Method] = append(r[p.Method], p)
	}
	for _, patterns := range r {
		slices.SortStableFunc(patterns, func(a, b *pattern) int { return b.literals - a.literals })
	}
	return r, nil
}

func parsePattern(route *Route) (p *pattern, shape string, err error) {
	rest, ok := strings.CutPrefix(route.Path, "/")
	if !ok || route.Method == "" {
		return nil, "", fmt.Errorf("it needs a method and a path that begins with /")
	}
	p, shape = &pattern{Route: route, wildcard: -1}, route.Method
	for text := range strings.SplitSeq(rest, "/") {
		if !strings.HasPrefix(text, "{") || !strings.HasSuffix(text, "}") {
			p.segments = append(p.segments, segment{text: text})
			p.literals++
			shape += "/" + text
			continue
		}
		name, greedy := strings.CutSuffix(text[1:len(text)-1], "...")
		if greedy {
			if p.wildcard >= 0 {
				return nil, "", fmt.Errorf("only one parameter may span segments")
			}
			p.wildcard = len(p.segments)
		}
		p.segments = append(p.segments, segment{text: name, param: true})
		shape += "/{}"
	}
	if len(p.segments)-p.literals > maxParams {
		return nil, "", fmt.Errorf("it has more than %d parameters", maxParams)
	}
	return p, shape, nil
}

func (r router) match(method, path string, params *[maxParams]string) *pattern {
	rest, ok := strings.CutPrefix(path, "/")
	if !ok {
		return nil
	}
	count := strings.Count(path, "/")
	for _, p := range r[method] {
		if extra := count - len(p.segments); (extra == 0 || extra > 0 && p.wildcard >= 0) && p.match(rest, extra, params) {
			return p
		}
	}
	return nil
}

// match reports whether the path fits the pattern, and fills in params. extra
// is how many more segments the path has than the pattern; the {name...}
// parameter takes them.
func (p *pattern) match(rest string, extra int, params *[maxParams]string) bool {
	n := 0
	for i, s := range p.segments {
		text, after, _ := strings.Cut(rest, "/")
		if i == p.wildcard {
			for range extra {
				var more string
				more, after, _ = strings.Cut(after, "/")
				text = rest[:len(text)+1+len(more)]
			}
		}
		rest = after
		switch {
		case s.param && text != "":
			params[n] = text
			n++
		case s.param || text != s.text:
			return false
		}
	}
	return true
}

// overlaps reports whether the pattern could match a path under prefix. A pattern
// that begins with a parameter does not count: it is a catch-all, and the admin
// routes take priority over it.
func (p *pattern) overlaps(prefix string) bool {
	parts := strings.Split(prefix[1:], "/")
	if p.segments[0].param {
		return false
	}
	for i, part := range parts {
		if i == len(p.segments) || !p.segments[i].param && p.segments[i].text != part {
			return false
		}
		if i == p.wildcard {
			break
		}
	}
	return true
}

func (p *pattern) serve(c *Call) error {
	if p.Handler == nil {
		return Errorf(http.StatusNotImplemented, "Mockingbird: %s (%s %s) is not implemented", p.ID, p.Method, strings.ReplaceAll(p.Path, "...", ""))
	}
	return p.Handler(c)
}
