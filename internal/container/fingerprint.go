package container

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"

	"github.com/zukhruf-testing/zukhruf/internal/engine"

	"github.com/zukhruf-testing/zukhruf/internal/engine/label"
)

// Fingerprint returns a hash that differs between options that would give different shared
// servers. It makes no call to an engine that has been used before.
func Fingerprint(ctx context.Context, e *engine.Engine, o Options) (string, error) {
	r, err := (&acquisition{engine: e}).publishedRequest(ctx, o)
	if err != nil {
		return "", err
	}
	return fingerprint(r)
}

// fingerprint hashes all that makes one shared server differ from another. It
// names containers that later releases must find, so it is a stored format.
func fingerprint(r *request) (string, error) {
	var lines []string
	flatten(&lines, "", reflect.ValueOf(r.CreateRequest))
	flatten(&lines, "platform", reflect.ValueOf(r.platform))
	flatten(&lines, "proxies", reflect.ValueOf(r.proxies))
	for _, secret := range r.secrets {
		key, _, _ := strings.Cut(secret, "=")
		lines = append(lines, fmt.Sprintf("secret=%q", key))
	}
	lines = slices.DeleteFunc(lines, func(line string) bool { return strings.HasPrefix(line, `.Config.Labels["`+label.About) })
	slices.Sort(lines)
	hash := sha256.New()
	_, _ = io.WriteString(hash, strings.Join(lines, "\n")) // writing to a hash never fails
	if len(r.files) > 0 {
		if err := pack(hash, plainFiles(r.files)); err != nil {
			return "", err
		}
	}
	return hex.EncodeToString(hash.Sum(nil)), nil
}

// flatten adds one line for each value under v. Fields that are not set get
// none, so that a field which the Engine API gains later changes nothing.
func flatten(lines *[]string, path string, v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		if !v.IsNil() {
			flatten(lines, path, v.Elem())
		}
	case reflect.Slice, reflect.Array:
		for i := range v.Len() {
			*lines = append(*lines, fmt.Sprintf("%s[%d]", path, i))
			flatten(lines, fmt.Sprintf("%s[%d]", path, i), v.Index(i))
		}
	case reflect.Map:
		for key, value := range v.Seq2() {
			entry := fmt.Sprintf("%s[%q]", path, fmt.Sprint(key))
			*lines = append(*lines, entry)
			flatten(lines, entry, value)
		}
	case reflect.Struct:
		if text, ok := reflect.TypeAssert[fmt.Stringer](v); ok { // addresses and ports
			*lines = append(*lines, fmt.Sprintf("%s=%q", path, text))
			return
		}
		for field, value := range v.Fields() {
			if field.IsExported() && !value.IsZero() {
				flatten(lines, path+"."+field.Name, value)
			}
		}
	default:
		*lines = append(*lines, fmt.Sprintf("%s=%q", path, fmt.Sprint(v)))
	}
}
