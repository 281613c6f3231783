package ssh

import "context"

// EngineSocket returns the path of a local Unix socket that leads to the engine for as long
// as this process is logged in. It is empty if the server forbids forwarding.
func (h *Host) EngineSocket(ctx context.Context) (string, error) {
	return withLogin(ctx, h, 0, func(l *login) (string, error) { return l.engineSocket, nil })
}
