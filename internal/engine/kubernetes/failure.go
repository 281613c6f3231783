package kubernetes

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"regexp"
	"time"

	"github.com/containerd/errdefs"
)

// failure is a request that did not succeed.
type failure struct {
	err        error
	code       int    // 0 if there was no response
	retryAfter string // the header, in seconds
}

// How often a request is repeated.
const (
	maxQuotaRetries  = 30
	maxOutageRetries = 3
)

// quotaRace matches the refusal of an object that was created at the same moment as another,
// when a quota counts both. It does not mean that the quota is used up.
var quotaRace = regexp.MustCompile(`Operation cannot be fulfilled on \w*resourcequotas`)

// retryIn says whether to send the request again, and when. repeatable says that it does no harm
// if the cluster carries it out twice.
func (f *failure) retryIn(attempt int, repeatable bool) (wait time.Duration, again bool) {
	switch {
	case f.code == http.StatusTooManyRequests: // a server that is too busy has done nothing yet
		wait, err := time.ParseDuration(f.retryAfter + "s")
		return wait, err == nil
	case f.code == http.StatusConflict && quotaRace.MatchString(f.err.Error()):
		return rand.N(100 * time.Millisecond), attempt < maxQuotaRetries
	case f.code == 0 || f.code >= http.StatusInternalServerError: // as when one of several API servers restarts
		return 100 * time.Millisecond << attempt, repeatable && attempt < maxOutageRetries
	}
	return 0, false
}

// refusal returns the error for a response with that code and body.
func refusal(code int, body []byte) error {
	var s status
	if json.Unmarshal(body, &s) != nil || s.Message == "" {
		// This is not from the API server, but from a proxy that could not reach it.
		return fmt.Errorf("calling the cluster: %s", cmp.Or(string(bytes.TrimSpace(body)), http.StatusText(code)))
	}
	switch code {
	case http.StatusNotFound:
		return errdefs.ErrNotFound.WithMessage(s.Message)
	case http.StatusConflict:
		return errdefs.ErrConflict.WithMessage(s.Message)
	case http.StatusUnauthorized:
		return errdefs.ErrUnauthenticated.WithMessage("the cluster refused the login: " + s.Message)
	case http.StatusForbidden:
		return errdefs.ErrPermissionDenied.WithMessage(s.Message)
	case http.StatusBadRequest, http.StatusUnprocessableEntity, http.StatusRequestEntityTooLarge:
		return errdefs.ErrInvalidArgument.WithMessage(s.Message)
	}
	return errors.New(s.Message)
}
