package fly

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/refusal"
	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

type secret struct {
	Name      string    `json:"name"`
	Digest    string    `json:"digest"`
	Value     *string   `json:"value,omitempty"`
	CreatedAt time.Time `json:"created_at"`
	UpdatedAt time.Time `json:"updated_at"`
}

var secrets = service.NewCollection[secret]("fly-secrets") // under <app>/<name>

// secretView returns the secret without its value, unless the request has
// show_secrets.
func (s appRequest) secretView(v secret) secret {
	if !boolParam(s.Call, "show_secrets") {
		v.Value = nil
	}
	return v
}

func listSecrets(s appRequest) (object, error) {
	views := []secret{}
	for _, v := range secrets.Prefix(s.tx, s.key("")) {
		views = append(views, s.secretView(v))
	}
	return object{"secrets": views}, nil
}

func showSecret(s appRequest) (secret, error) {
	v, ok := secrets.Get(s.tx, s.key(s.Param("name")))
	if !ok {
		return secret{}, notFound("secret")
	}
	return s.secretView(v), nil
}

func (s appRequest) putSecret(name, value string) secret {
	v, ok := secrets.Get(s.tx, s.key(name))
	if !ok {
		v = secret{Name: name, CreatedAt: nowInSeconds(s.tx)}
	}
	sum := sha256.Sum256([]byte(value))
	v.Value, v.Digest, v.UpdatedAt = &value, hex.EncodeToString(sum[:8]), nowInSeconds(s.tx)
	secrets.Put(s.tx, s.key(name), v)
	return s.secretView(v)
}

// nextSecretsVersion counts one change to the app's secrets.
func (s appRequest) nextSecretsVersion() uint64 {
	s.app.SecretsVersion++
	apps.Put(s.tx, s.app.Name, s.app)
	return s.app.SecretsVersion
}

type versionedSecret struct {
	secret
	Version uint64 `json:"version"`
}

func setSecret(s appRequest) (versionedSecret, error) {
	var body struct{ Value *string }
	if err := s.Decode(&body); err != nil {
		return versionedSecret{}, err
	}
	if body.Value == nil {
		return versionedSecret{}, refusal.Invalid("value is required")
	}
	return versionedSecret{s.putSecret(s.Param("name"), *body.Value), s.nextSecretsVersion()}, nil
}

func updateSecrets(s appRequest) (object, error) {
	var body struct{ Values map[string]*string }
	if err := s.Decode(&body); err != nil {
		return nil, err
	}
	set := []secret{}
	for _, name := range slices.Sorted(maps.Keys(body.Values)) {
		switch value := body.Values[name]; {
		case name == "" || strings.Contains(name, "/"):
			return nil, refusal.Invalid("invalid secret name %.80q", name)
		case value == nil:
			secrets.Delete(s.tx, s.key(name))
		default:
			set = append(set, s.putSecret(name, *value))
		}
	}
	return object{"secrets": set, "version": s.nextSecretsVersion()}, nil
}

func deleteSecret(s appRequest) (object, error) {
	if !secrets.Delete(s.tx, s.key(s.Param("name"))) {
		return nil, notFound("secret")
	}
	return object{"version": s.nextSecretsVersion()}, nil
}
