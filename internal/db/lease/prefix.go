package lease

import (
	"context"
	"errors"
	"slices"

	"github.com/zukhruf-testing/zukhruf/internal/db/ledger"
	"github.com/zukhruf-testing/zukhruf/internal/run/inventory"
)

// A templateRequest is a schema whose template is wanted, with what attempts to build it have shown.
type templateRequest struct {
	Schema
	isPrefix bool     // it is wanted only to build another template on
	badBases []string // the keys of the prefixes that have given errBadBase
}

// A base is the template of a prefix, on which the rest of a schema is applied.
type base struct {
	key      string // the prefix's
	template ledger.Entry
}

// buildOnLongestPrefix builds a template that v does not show. It starts from the longest
// prefix that has a template or is to get one, or else from nothing.
func (s *adminSession) buildOnLongestPrefix(ctx context.Context, v *ledgerView, r *templateRequest) (ledger.Entry, error) {
	var prefixes []Prefix
	if r.Prefixes != nil {
		prefixes = r.Prefixes()
	}
	if err := s.touchPrefixes(ctx, v, prefixes); err != nil {
		return ledger.Entry{}, err
	}
	for i, prefix := range slices.Backward(prefixes) {
		_, listed := v.find(s.templateID(prefix.Schema))
		if slices.Contains(r.badBases, prefix.Key) || !listed && !prefix.Build && !s.needsApart(v, prefix.Schema) {
			continue
		}
		prefix.Prefixes = func() []Prefix { return prefixes[:i] }
		template, _, err := s.awaitTemplate(ctx, &templateRequest{Schema: prefix.Schema, isPrefix: true})
		if err == nil {
			template, err = s.buildTemplate(ctx, r, &base{prefix.Key, template})
		}
		if errors.Is(err, errBadBase) {
			r.badBases = append(r.badBases, prefix.Key)
			return template, errBusy
		}
		return template, err
	}
	if s.server.Apart && len(prefixes) > 0 {
		// The first prefix has made its roles here, and cannot make them twice.
		return ledger.Entry{}, errors.Join(PermanentError{ErrApart}, s.rememberApart(ctx, r.Schema))
	}
	return s.buildTemplate(ctx, r, nil)
}

// touchPrefixes keeps the templates that many schemas start with from being evicted by
// those schemas' own.
func (s *adminSession) touchPrefixes(ctx context.Context, v *ledgerView, prefixes []Prefix) error {
	for _, prefix := range prefixes {
		if e, _ := v.find(s.templateID(prefix.Schema)); prefix.Build && e.State == inventory.Template {
			if _, _, err := s.touch(ctx, e); err != nil {
				return err
			}
		}
	}
	return nil
}
