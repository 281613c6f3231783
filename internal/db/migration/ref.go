package migration

// Ref holds a schema for the public schema.Schema, which embeds one under an
// unexported name. So this project's packages can reach the schema, and users cannot.
type Ref struct{ schema Schema }

// RefTo returns a reference to s.
func RefTo(s Schema) Ref { return Ref{s} }

func (r Ref) unwrap() Schema { return r.schema }

// Of returns what is behind a schema.Schema.
func Of(public interface{ unwrap() Schema }) Schema { return public.unwrap() }
