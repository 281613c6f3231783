package service

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net"
)

func stateRoutes() []Route {
	const record = "/state/{collection}/{id...}"
	return []Route{
		{Method: "GET", Path: "/state", Summary: "Describe the collections", Handler: replyOK(showState)},
		{Method: "GET", Path: "/state/{collection}", Summary: "List records, by limit and offset", Handler: replyOK(listRecords)},
		{Method: "POST", Path: "/state/{collection}", Summary: "Add a record", Handler: replyCreated(writeRecord((*Admin).AddRecord))},
		{Method: "GET", Path: record, Summary: "Show a record", Handler: replyOK(showRecord)},
		{Method: "PUT", Path: record, Summary: "Replace a record", Handler: replyOK(writeRecord((*Admin).ReplaceRecord))},
		{Method: "PATCH", Path: record, Summary: "Replace some of a record's fields", Handler: replyOK(writeRecord((*Admin).MergeRecord))},
		{Method: "DELETE", Path: record, Summary: "Delete a record", Handler: replyOK(deleteRecord)},
		{Method: "GET", Path: "/timeline", Summary: "List the branches and checkpoints", Handler: replyOK(showTimeline)},
		{Method: "POST", Path: "/checkpoints", Summary: "Make a checkpoint", Handler: replyCreated(makeCheckpoint)},
		{Method: "POST", Path: "/branches/{name}", Summary: "Start or move a branch", Handler: replyCreated(makeBranch)},
		{Method: "POST", Path: "/branches/{name}/checkout", Summary: "Put a branch and the clock back at a checkpoint", Handler: replyOK(checkout)},
		{Method: "GET", Path: "/snapshots", Summary: "List the snapshots", Handler: replyOK(listSnapshots)},
		{Method: "POST", Path: "/snapshots", Summary: "Take a snapshot", Handler: replyCreated(takeSnapshot)},
		{Method: "GET", Path: "/snapshots/{id}", Summary: "Export a snapshot", Handler: exportSnapshot},
		{Method: "PUT", Path: "/snapshots/{id}", Summary: "Import a snapshot, without restoring it", Handler: replyOK(importSnapshot), Upload: true},
		{Method: "POST", Path: "/snapshots/{id}/restore", Summary: "Restore a snapshot", Handler: replyOK(restoreSnapshot)},
		{Method: "DELETE", Path: "/snapshots/{id}", Summary: "Forget a snapshot", Handler: replyOK(deleteSnapshot)},
	}
}

// selectedBranch returns the branch that the request names with ?branch=, or else main.
func (c *Call) selectedBranch() (stateView, error) {
	name := cmp.Or(c.Query().Get("branch"), MainBranch)
	c.ns.mu.Lock()
	defer c.ns.mu.Unlock()
	if in := c.ns.branches[name]; in != nil {
		return stateView{in}, nil
	}
	return stateView{}, notFound("no branch %.80q", name)
}

func showState(c *Call, a *Admin) (object, error) {
	view, err := c.selectedBranch()
	if err != nil {
		return nil, err
	}
	sampleSize := fieldSample
	if c.Query().Get("fields") == "0" { // a sampled record can hold large files
		sampleSize = 0
	}
	collections, err := view.describe(sampleSize)
	return object{"namespace": a.name, "collections": collections}, err
}

func listRecords(c *Call, _ *Admin) (object, error) {
	view, viewErr := c.selectedBranch()
	limit, limitErr := c.queryNumber("limit", 50)
	offset, offsetErr := c.queryNumber("offset", 0)
	if err := cmp.Or(viewErr, limitErr, offsetErr); err != nil {
		return nil, err
	}
	name := c.Param("collection")
	records, total, err := view.page(name, offset, min(limit, 200))
	if err != nil {
		return nil, err
	}
	var next *int
	if offset < total-len(records) {
		next = new(offset + len(records))
	}
	return object{"collection": name, "count": total, "records": records, "next": next}, nil
}

func showRecord(c *Call, _ *Admin) (Record, error) {
	view, err := c.selectedBranch()
	if err != nil {
		return Record{}, err
	}
	return view.get(c.Param("collection"), c.Param("id"))
}

func writeRecord(write func(a *Admin, collection, id string, value json.RawMessage) (Record, error)) func(*Call, *Admin) (Record, error) {
	return func(c *Call, a *Admin) (Record, error) {
		var body struct {
			ID    string
			Value json.RawMessage
		}
		if err := c.DecodeStrict(&body); err != nil {
			return Record{}, err
		}
		if body.Value == nil {
			return Record{}, badRequest(`expected {"value": …}`)
		}
		return write(a, c.Param("collection"), cmp.Or(c.Param("id"), body.ID), body.Value)
	}
}

func deleteRecord(c *Call, a *Admin) (object, error) {
	return object{"id": c.Param("id")}, a.DeleteRecord(c.Param("collection"), c.Param("id"))
}

func showTimeline(_ *Call, a *Admin) (Timeline, error) { return a.Timeline(), nil }

func makeCheckpoint(c *Call, a *Admin) (Checkpoint, error) {
	var body struct{ Branch, Label string }
	if err := c.DecodeStrict(&body); err != nil {
		return Checkpoint{}, err
	}
	if len(body.Label) > maxLabel {
		return Checkpoint{}, badRequest("a checkpoint's label has at most %d bytes", maxLabel)
	}
	return a.labelledCheckpoint(cmp.Or(body.Branch, MainBranch), body.Label)
}

func makeBranch(c *Call, a *Admin) (Checkpoint, error) {
	var body struct{ At string }
	if err := c.DecodeStrict(&body); err != nil {
		return Checkpoint{}, err
	}
	return a.Branch(c.Param("name"), body.At)
}

func checkout(c *Call, a *Admin) (object, error) {
	var body struct{ Checkpoint string }
	if err := c.DecodeStrict(&body); err != nil {
		return nil, err
	}
	return object{"status": "ok", "branch": c.Param("name"), "checkpoint": body.Checkpoint}, a.Checkout(c.Param("name"), body.Checkpoint)
}

func listSnapshots(_ *Call, a *Admin) (object, error) { return object{"snapshots": a.Snapshots()}, nil }

func takeSnapshot(c *Call, a *Admin) (SnapshotInfo, error) {
	var body struct{ Name string }
	if err := c.DecodeStrict(&body); err != nil {
		return SnapshotInfo{}, err
	}
	return a.TakeSnapshot(body.Name)
}

// exportSnapshot writes the records' values as they are. Encoding the document in
// one piece would make several more copies of them.
func exportSnapshot(c *Call) error {
	doc, err := c.ns.admin().ExportSnapshot(c.Param("id"))
	if err != nil {
		return err
	}
	records := doc.Records
	doc.Records = []Record{}
	return withJSON(doc, func(outline []byte) {
		before, after, _ := bytes.Cut(outline, []byte("[]")) // the records are the first list
		parts := net.Buffers{before, []byte("[")}
		for i, record := range records {
			if i > 0 {
				parts = append(parts, []byte(","))
			}
			empty, _ := json.Marshal(Record{record.Collection, record.ID, record.Seq, nil}) // it cannot fail
			parts = append(parts, bytes.TrimSuffix(empty, []byte("null}")), record.Value, []byte("}"))
		}
		parts = append(parts, []byte("]"), after)
		c.Header().Set("Content-Type", "application/json")
		_, _ = parts.WriteTo(c) // fails only if the client has disconnected
	})
}

func importSnapshot(c *Call, a *Admin) (SnapshotInfo, error) {
	var doc Snapshot
	if err := c.DecodeStrict(&doc); err != nil {
		return SnapshotInfo{}, err
	}
	return a.ImportSnapshot(c.Param("id"), &doc)
}

func restoreSnapshot(c *Call, a *Admin) (object, error) {
	return object{"status": "ok", "id": c.Param("id"), "namespace": a.name}, a.Restore(c.Param("id"))
}

func deleteSnapshot(c *Call, a *Admin) (object, error) {
	return statusOK(a.DeleteSnapshot(c.Param("id")))
}
