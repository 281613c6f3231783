package container

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/containerd/errdefs"
)

// fileOwner is a [File.Owner] as ids. The zero value is root.
type fileOwner struct{ uid, gid int }

func checkOwner(text string) error {
	user, group, hasGroup := strings.Cut(text, ":")
	if text != "" && (user == "" || hasGroup && group == "" || strings.Contains(group, ":")) {
		return fmt.Errorf(`the Owner %q is not a user and an optional group, such as "postgres" or "1000:1000"`, text)
	}
	return nil
}

// lookUpOwner finds the ids of user[:group] in the container's own account files.
func (c *Container) lookUpOwner(ctx context.Context, text string) (fileOwner, error) {
	if text == "" {
		return fileOwner{}, nil
	}
	user, group, hasGroup := strings.Cut(text, ":")
	uid, err := c.lookUpID(ctx, "/etc/passwd", user, ownIDField)
	if err != nil {
		return fileOwner{}, err
	}
	var gid int
	if hasGroup {
		gid, err = c.lookUpID(ctx, "/etc/group", group, ownIDField)
	} else {
		gid, err = c.lookUpID(ctx, "/etc/passwd", user, primaryGroupField)
	}
	return fileOwner{uid, gid}, err
}

// The fields of a line of /etc/passwd. /etc/group has the first in the same place.
const (
	ownIDField        = 2
	primaryGroupField = 3
)

// lookUpID returns a field of name's line in an account file. A name that is a
// number stands for itself, so that an image needs no such file.
func (c *Container) lookUpID(ctx context.Context, file, name string, field int) (int, error) {
	if id, err := strconv.ParseUint(name, 10, 31); err == nil {
		return int(id), nil
	}
	content, err := c.ReadFile(ctx, file)
	if err != nil && !errdefs.IsNotFound(err) {
		return 0, err
	}
	for line := range strings.Lines(string(content)) {
		if fields := strings.Split(line, ":"); len(fields) > field && fields[0] == name {
			return strconv.Atoi(fields[field])
		}
	}
	return 0, fmt.Errorf("%q is not in the container's %s; give a numeric id instead", name, file)
}
