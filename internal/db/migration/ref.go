package migration

// Ref holds a schema for the public schema.Schema, which embeds it under an
// unexported name. That lets this project's packages reach the schema, through
// [Of], and hides it from users.
type Ref struct{ schema Schema }

// RefTo returns a reference to s.
func RefTo(s Schema) Ref { return Ref{s} }

func (r Ref) unwrap() Schema { return r.schema }

// Of returns the schema inside a schema.Schema.
func Of(public interface{ unwrap() Schema }) Schema { return public.unwrap() }
