package engine

// Ref holds an engine for the public docker.Engine, which embeds one under an
// unexported name. So this project's packages can reach the engine, and users cannot.
type Ref struct{ engine *Engine }

// RefTo returns a reference to e.
func RefTo(e *Engine) Ref { return Ref{e} }

func (r Ref) unwrap() *Engine { return r.engine }

// Of returns the engine behind a *docker.Engine, or nil if that is nil.
func Of[T any, P interface {
	*T
	unwrap() *Engine
}](public P) *Engine {
	if public == nil {
		return nil
	}
	return public.unwrap()
}
