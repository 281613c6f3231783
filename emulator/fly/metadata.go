package fly

import "github.com/zukhruf-testing/zukhruf/emulator/internal/refusal"

func showMetadata(_ appRequest, m machine) (map[string]string, error) {
	return m.Config.metadata(), nil
}

func showMetadataKey(s appRequest, m machine) (object, error) {
	value, ok := m.Config.Metadata[s.Param("key")]
	if !ok {
		return nil, notFound("metadata key")
	}
	return object{"value": value}, nil
}

// editMetadata gives edit a copy, since checkpoints share the stored map.
func editMetadata(s appRequest, m machine, edit func(map[string]string)) (noBody, error) {
	m.Config.Metadata = m.Config.metadata()
	edit(m.Config.Metadata)
	m.save(s.tx)
	return noBody{}, nil
}

func setMetadataKey(s appRequest, m machine) (noBody, error) {
	var body struct{ Value *string }
	if err := s.Decode(&body); err != nil {
		return noBody{}, err
	}
	if body.Value == nil {
		return noBody{}, refusal.Invalid("value is required")
	}
	return editMetadata(s, m, func(metadata map[string]string) { metadata[s.Param("key")] = *body.Value })
}

func deleteMetadataKey(s appRequest, m machine) (noBody, error) {
	return editMetadata(s, m, func(metadata map[string]string) { delete(metadata, s.Param("key")) })
}

func patchMetadata(s appRequest, m machine) (noBody, error) {
	var body struct {
		Metadata map[string]string
		Version  string `json:"machine_version"`
	}
	if err := s.Decode(&body); err != nil {
		return noBody{}, err
	}
	if body.Version != "" && body.Version != m.InstanceID {
		return noBody{}, failedPrecondition("the machine's version is %s", m.InstanceID)
	}
	return editMetadata(s, m, func(metadata map[string]string) {
		for key, value := range body.Metadata {
			if metadata[key] = value; value == "" {
				delete(metadata, key)
			}
		}
	})
}
