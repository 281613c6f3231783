package emulator_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi2"
	"github.com/getkin/kin-openapi/openapi2conv"
	"github.com/getkin/kin-openapi/openapi3"
	"go.yaml.in/yaml/v4"

	"github.com/zukhruf-testing/zukhruf/emulator"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
)

type operation struct {
	method, path string
	*openapi3.Operation
}

// contract returns the operations of API 1.52, as its maintainers publish them.
var contract = sync.OnceValues(func() (map[string]operation, error) {
	dir, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/moby/moby/api").Output()
	if err != nil {
		return nil, fmt.Errorf("finding the module with the contract: %w", err)
	}
	text, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(dir)), "docs", "v1.52.yaml"))
	if err != nil {
		return nil, err
	}
	var tree any
	if err := yaml.Unmarshal(text, &tree); err != nil {
		return nil, err
	}
	if text, err = json.Marshal(withStringKeys(tree)); err != nil {
		return nil, err
	}
	var swagger openapi2.T
	if err := json.Unmarshal(text, &swagger); err != nil {
		return nil, err
	}
	doc, err := openapi2conv.ToV3(&swagger)
	if err != nil {
		return nil, err
	}
	operations := map[string]operation{}
	for path, item := range doc.Paths.Map() {
		for method, op := range item.Operations() {
			operations[op.OperationID] = operation{method, path, op}
		}
	}
	return operations, nil
})

// withStringKeys turns YAML's numeric keys, the statuses, into JSON's.
func withStringKeys(tree any) any {
	object := map[string]any{}
	switch node := tree.(type) {
	case map[any]any:
		for key, value := range node {
			object[fmt.Sprint(key)] = withStringKeys(value)
		}
	case map[string]any:
		for key, value := range node {
			object[key] = withStringKeys(value)
		}
	default:
		return tree
	}
	return object
}

// withoutNulls drops the nulls that the engine writes for Go's nil maps and
// slices. The contract has no way to allow them, and does not mark most.
func withoutNulls(tree any, schema *openapi3.Schema) any {
	switch node := tree.(type) {
	case map[string]any:
		for key, value := range node {
			property := propertyOf(schema, key)
			if node[key] = withoutNulls(value, property); value != nil {
				continue
			}
			switch {
			case !slices.Contains(schema.Required, key):
				delete(node, key)
			case property.Type.Is("object"):
				node[key] = map[string]any{}
			case property.Type.Is("array"):
				node[key] = []any{}
			}
		}
	case []any:
		for i := range node {
			if schema.Items != nil {
				node[i] = withoutNulls(node[i], schema.Items.Value)
			}
		}
	}
	return tree
}

func propertyOf(schema *openapi3.Schema, key string) *openapi3.Schema {
	for _, part := range append(openapi3.SchemaRefs{{Value: schema}}, schema.AllOf...) {
		if property := part.Value.Properties[key]; property != nil {
			return property.Value
		}
	}
	if other := schema.AdditionalProperties.Schema; other != nil {
		return other.Value
	}
	return &openapi3.Schema{}
}

// conforms checks a reply against the contract. The contract leaves out many of
// the engine's refusals, so an undeclared one must only have an error's shape.
func conforms(operationID string, status int, contentType, body string) error {
	operations, err := contract()
	op, known := operations[operationID]
	if err != nil || !known || status == 0 {
		return err
	}
	declared := op.Responses.Status(status)
	if declared == nil && status < http.StatusBadRequest && operationID != "ExecStart" {
		return fmt.Errorf("%s does not declare the status %d", operationID, status)
	}
	if contentType != "application/json" || body == "" || operationID == "ImageCreate" && status == http.StatusOK {
		return nil
	}
	schema := openapi3.NewObjectSchema().WithProperty("message", openapi3.NewStringSchema()).WithRequired([]string{"message"})
	if status < http.StatusBadRequest {
		schema = declared.Value.Content.Get(contentType).Schema.Value
	}
	for decoder := json.NewDecoder(strings.NewReader(body)); decoder.More(); {
		var tree any
		if err := decoder.Decode(&tree); err != nil {
			return err
		}
		if err := schema.VisitJSON(withoutNulls(tree, schema)); err != nil {
			return fmt.Errorf("%s %d breaks the contract: %.600w", operationID, status, err)
		}
	}
	return nil
}

func TestTheRouteTableIsTheContracts(t *testing.T) {
	t.Parallel()
	operations, err := contract()
	expect.NoError(t, err)
	missing := maps.Clone(operations)
	for _, route := range start(t, emulator.Options{}).Routes() {
		if op := operations[route.ID]; op.method != route.Method || op.path != strings.ReplaceAll(route.Path, "...", "") {
			t.Errorf("%s is %s %s, and in the contract %s %s", route.ID, route.Method, route.Path, op.method, op.path)
		}
		delete(missing, route.ID)
	}
	if len(missing) > 0 {
		t.Errorf("not in the route table: %v", slices.Sorted(maps.Keys(missing)))
	}
}

func TestTheContractCheckCatchesWrongReplies(t *testing.T) {
	t.Parallel()
	for body, status := range map[string]int{
		`{"Id":"a","State":{"Status":"asleep"}}`: 200, `{"Id":7}`: 200, `{"error":"x"}`: 404, `{}`: 202,
	} {
		if conforms("ContainerInspect", status, "application/json", body) == nil {
			t.Errorf("%d %s passed", status, body)
		}
	}
}
