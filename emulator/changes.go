package emulator

import (
	"maps"
	"net/http"
	"path"
	"slices"

	"github.com/moby/moby/api/types/container"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/vfs"
	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

// listChanges compares a container's own files with those of its image.
func listChanges(call *service.Call) error {
	tx := call.View()
	c, err := requestedContainer(call, tx)
	if err != nil {
		return err
	}
	tree, written := files.Get(tx, c.ID)
	if !written {
		tree = vfs.Skeleton()
	}
	kinds, original, generated := map[string]container.ChangeType{}, map[string]vfs.File{}, c.generatedFiles(tx, true)
	for _, f := range vfs.Skeleton().Files() {
		original[f.Path], kinds[f.Path] = f, container.ChangeDelete
	}
	for _, f := range tree.Files() {
		switch old, inImage := original[f.Path]; {
		case generated[f.Path] != nil, inImage && old.Mode == f.Mode && old.UID == f.UID && old.GID == f.GID:
			delete(kinds, f.Path)
		case inImage:
			kinds[f.Path] = container.ChangeModify
		default:
			kinds[f.Path] = container.ChangeAdd
		}
	}
	for _, name := range slices.Collect(maps.Keys(kinds)) {
		for dir := path.Dir(name); dir != "/"; dir = path.Dir(dir) {
			if _, listed := kinds[dir]; !listed {
				kinds[dir] = container.ChangeModify
			}
		}
	}
	changes := []container.FilesystemChange{}
	for _, name := range slices.Sorted(maps.Keys(kinds)) {
		if kinds[path.Dir(name)] != container.ChangeDelete {
			changes = append(changes, container.FilesystemChange{Path: name, Kind: kinds[name]})
		}
	}
	return call.JSON(http.StatusOK, changes)
}
