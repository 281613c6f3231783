package service_test

import (
	"context"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/zukhruf-testing/zukhruf/emulator/service"
	"github.com/zukhruf-testing/zukhruf/emulator/service/servicetest"
	"github.com/zukhruf-testing/zukhruf/internal/testing/leaktest"
)

func TestMain(m *testing.M) { leaktest.Main(m) }

// The tests run a small service of notes, which can be set to expire.

type note struct {
	Text string   `json:"text"`
	Tags []string `json:"tags,omitempty"`
}

var (
	notes      = service.NewCollection[note]("notes")
	notesByTag = notes.Index(func(n note) []string { return n.Tags })
	expiry     = service.NewTimer("expiry", func(tx *service.Tx, id string) { notes.Delete(tx, id) })
)

func notesDefinition() service.Definition {
	return service.Definition{
		Name: "notes", Version: "1",
		Collections: []service.AnyCollection{notes},
		Timers:      []*service.Timer{expiry},
		Routes: []service.Route{
			{ID: "List", Method: "GET", Path: "/notes", Summary: "List notes", Handler: listNotes},
			{ID: "Create", Method: "POST", Path: "/notes", Summary: "Add a note", Handler: createNote},
			{ID: "Delete", Method: "DELETE", Path: "/notes/{id}", Summary: "Delete a note", Handler: deleteNote},
			{ID: "Follow", Method: "GET", Path: "/changes", Summary: "Stream new notes", Handler: followNotes},
			{ID: "Echo", Method: "POST", Path: "/echo", Summary: "Upgrade, and echo", Handler: echo},
			{ID: "Upload", Method: "PUT", Path: "/files/{name...}/content", Summary: "Measure a file", Upload: true, Handler: func(c *service.Call) error {
				return c.JSON(http.StatusOK, map[string]int{c.Param("name"): len(c.Body)})
			}},
			{ID: "Print", Method: "POST", Path: "/print", Summary: "Print the notes"},
		},
	}
}

func listNotes(c *service.Call) error {
	texts := []string{}
	for _, n := range notes.All(c.View()) {
		texts = append(texts, n.Text)
	}
	return c.JSON(http.StatusOK, texts)
}

func createNote(c *service.Call) error {
	var n note
	if err := c.Decode(&n); err != nil {
		return err
	}
	var id string
	err := c.Update(func(tx *service.Tx) error {
		id = tx.NewID()[:8]
		notes.Put(tx, id, n)
		if ttl, err := time.ParseDuration(c.Query().Get("ttl")); err == nil {
			expiry.Set(tx, id, ttl)
		}
		if n.Text == "" {
			return service.Errorf(http.StatusBadRequest, "a note needs text")
		}
		c.Annotate("noteId", id)
		tx.Accept()
		return nil
	})
	if err != nil {
		return err
	}
	return c.JSON(http.StatusCreated, id)
}

func deleteNote(c *service.Call) error {
	return c.Update(func(tx *service.Tx) error {
		if !notes.Delete(tx, c.Param("id")) {
			return service.Errorf(http.StatusNotFound, "no such note")
		}
		return nil
	})
}

func followNotes(c *service.Call) error {
	var watcher *service.Watcher[note]
	if err := c.Update(func(tx *service.Tx) error { watcher = notes.Watch(tx, ""); return nil }); err != nil {
		return err
	}
	defer watcher.Close()
	for {
		c.Flush()
		change, err := watcher.Next(c.Context())
		if err != nil {
			return err
		}
		if _, err := io.WriteString(c, change.Value.Text+"\n"); err != nil {
			return err
		}
	}
}

func echo(c *service.Call) error {
	conn, err := c.Hijack(http.StatusSwitchingProtocols)
	if err != nil {
		return err
	}
	_, err = io.Copy(conn, io.MultiReader(strings.NewReader("HTTP/1.1 101 UPGRADED\r\n\r\n"), conn))
	if err == nil && context.Cause(c.Context()) == nil {
		_, err = io.WriteString(conn, "bye")
	}
	return err
}

func newNotes(o service.Options) (*service.Runtime, error) { return service.New(notesDefinition(), o) }

var (
	epoch  = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	frozen = service.Options{Controls: service.Controls{Clock: &service.ClockChange{Set: epoch, Freeze: new(true)}}}

	list   = servicetest.Request{Method: "GET", Path: "/notes"}
	create = servicetest.Request{Method: "POST", Path: "/notes", Body: `{"text":"milk"}`}
)

func TestTheNotesServiceConforms(t *testing.T) {
	t.Parallel()
	servicetest.Conform(t, servicetest.Service{New: newNotes, Read: list, Write: create})
}

func TestWalksOfTheNotesServiceAgree(t *testing.T) {
	t.Parallel()
	if err := notesWalk().Run(); err != nil {
		t.Fatal(err)
	}
}

func notesWalk() servicetest.Walk {
	return servicetest.Walk{
		New: newNotes, Unreached: []string{"Follow", "Echo", "Upload"},
		Next: func(s *servicetest.Step) servicetest.Request {
			switch s.IntN(3) {
			case 0:
				return servicetest.Request{Method: "POST", Path: "/notes?ttl=" + s.OneOf("1s", "1m", ""), Body: s.OneOf(`{"text":"a","tags":["x"]}`, `{}`, `[`)}
			case 1:
				return servicetest.Request{Method: "DELETE", Path: "/notes/" + s.ID("notes")}
			}
			return list
		},
	}
}
