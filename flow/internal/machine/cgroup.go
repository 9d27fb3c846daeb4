package machine

import (
	"path"
	"slices"
	"strconv"
	"strings"
)

// A cgroup is the place of a process in the hierarchy of one controller.
type cgroup struct {
	v2 bool
	// name is its path in the hierarchy.
	name string
	// folders are its own and those of the groups around it, as far out as they are mounted.
	folders []string
}

// findCgroup returns the group for a controller, given /proc/self/cgroup and
// /proc/self/mountinfo. Each controller may have a v1 hierarchy of its own, and is in that
// of v2 only if it has none. The result has no folders if the group is not mounted.
func findCgroup(controller, memberships, mounts string) (g cgroup) {
	for line := range strings.SplitSeq(memberships, "\n") {
		switch fields := strings.SplitN(line, ":", 3); {
		case len(fields) < 3:
		case lists(fields[1], controller):
			g = cgroup{name: fields[2]}
		case fields[1] == "" && g.name == "":
			g = cgroup{name: fields[2], v2: true}
		}
	}
	// A group outside the process's cgroup namespace has a path that leads up.
	if !path.IsAbs(g.name) || g.name != path.Clean(g.name) {
		return cgroup{}
	}

	for line := range strings.SplitSeq(mounts, "\n") {
		before, after, _ := strings.Cut(line, " - ")
		place, source := strings.Split(before, " "), strings.Split(after, " ")
		if len(place) < 5 || len(source) < 3 {
			continue
		}
		if g.v2 && source[0] == "cgroup2" || !g.v2 && source[0] == "cgroup" && lists(source[2], controller) {
			if folders := foldersOf(g.name, unescape(place[3]), unescape(place[4])); len(folders) >= len(g.folders) {
				g.folders = folders
			}
		}
	}
	return g
}

func lists(list, word string) bool { return slices.Contains(strings.Split(list, ","), word) }

// foldersOf returns the folders from a group outwards, in a mount of the group root.
func foldersOf(name, root, mountPoint string) (folders []string) {
	for ; ; name = path.Dir(name) {
		folders = append(folders, path.Join(mountPoint, strings.TrimPrefix(name, root)))
		if name == root {
			return folders
		}
		if name == "/" {
			return nil
		}
	}
}

// unescape undoes the octal escapes with which the kernel writes a space or a backslash.
func unescape(field string) string {
	if text, err := strconv.Unquote(`"` + field + `"`); err == nil {
		return text
	}
	return field
}
