// Package accounts is the user database of an emulated container. The emulator
// does not know a real image's users, so it gives a number to any name.
package accounts

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Account is a user with its primary group. A name is empty if only the number
// is known.
type Account struct {
	User, Group string
	UID, GID    int
}

// standard has the users of every image. Each has a group of the same name and number.
// The servers' accounts are there because a pulled image may stand for one of them.
var standard = []Account{
	{"root", "root", 0, 0}, {"daemon", "daemon", 1, 1}, {"mysql", "mysql", 27, 27}, {"www-data", "www-data", 33, 33}, {"postgres", "postgres", 70, 70},
	{"nginx", "nginx", 101, 101}, {"redis", "redis", 999, 999}, {"nobody", "nobody", 65534, 65534},
}

// otherID is the number of any name that is not in standard.
const otherID = 1000

// Identify returns the name and number of a user or group that is given by either.
func Identify(nameOrNumber string) (name string, id int) {
	id, err := strconv.Atoi(nameOrNumber)
	for _, a := range standard {
		if a.User == nameOrNumber || err == nil && a.UID == id {
			return a.User, a.UID
		}
	}
	if err != nil {
		return nameOrNumber, otherID
	}
	return "", id
}

// Lookup reads user[:group], as in a container's configuration. Empty means root.
func Lookup(spec string) Account {
	a := standard[0]
	user, group, _ := strings.Cut(spec, ":")
	if user != "" {
		if a.User, a.UID = Identify(user); a.User != "" {
			a.Group, a.GID = a.User, a.UID
		}
	}
	if group != "" {
		a.Group, a.GID = Identify(group)
	}
	return a
}

// Home is the user's home directory.
func (a Account) Home() string {
	if a.UID == 0 {
		return "/root"
	}
	return "/"
}

// Files returns /etc/passwd and /etc/group for a container whose user is spec.
func Files(spec string) (passwd, group string) {
	all := standard
	user, _, _ := strings.Cut(spec, ":")
	if own := Lookup(user); own.User != "" && !slices.Contains(all, own) {
		all = append(slices.Clone(all), own)
	}
	for _, a := range all {
		passwd += fmt.Sprintf("%s:x:%d:%d:%[1]s:%[4]s:/bin/sh\n", a.User, a.UID, a.GID, a.Home())
		group += fmt.Sprintf("%s:x:%d:\n", a.Group, a.GID)
	}
	return passwd, group
}
