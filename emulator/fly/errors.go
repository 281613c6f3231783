package fly

import (
	"errors"
	"net/http"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/refusal"
	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

func notFound(what string) error { return refusal.NotFound("%s not found", what) }

func failedPrecondition(format string, args ...any) error {
	return service.Errorf(http.StatusPreconditionFailed, "failed_precondition: "+format, args...)
}

var errNameTaken = errors.New("name has already been taken")

func writeError(c *service.Call, status int, err error) {
	body := object{"error": err.Error(), "status": "unknown"}
	if errors.Is(err, errNameTaken) {
		body["status"] = "name_taken"
	}
	if held, ok := errors.AsType[leaseHeld](err); ok {
		body["status"], body["code"], body["message"], body["data"] = "error", "lease_currently_held", err.Error(), held.view(false)
	}
	_ = c.JSON(status, body) // these values always encode
}
