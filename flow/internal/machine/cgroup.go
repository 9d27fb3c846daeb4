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
	// name is the group's path in the hierarchy.
	name string
	// folders has the group's own folder, then its parent's, and so on as far as they are mounted.
	folders []string
}

// findCgroup returns the group for a controller, given /proc/self/cgroup and
// /proc/self/mountinfo. A controller is in the v2 hierarchy only if it has no v1 hierarchy of
// its own. The result has no folders if the group is not mounted.
func findCgroup(controller, memberships, mounts string) (g cgroup) {
	// A line is "4:cpu,cpuacct:/docker/abc" in v1, and "0::/docker/abc" in v2.
	for line := range strings.SplitSeq(memberships, "\n") {
		switch fields := strings.SplitN(line, ":", 3); {
		case len(fields) < 3:
		case listHas(fields[1], controller):
			g = cgroup{name: fields[2]}
		case fields[1] == "" && g.name == "":
			g = cgroup{name: fields[2], v2: true}
		}
	}
	// A group outside the process's cgroup namespace has a path that starts with "/..".
	if !path.IsAbs(g.name) || g.name != path.Clean(g.name) {
		return cgroup{}
	}

	// A line is "36 25 0:31 ROOT MOUNT_POINT rw ... - TYPE SOURCE OPTIONS".
	for line := range strings.SplitSeq(mounts, "\n") {
		before, after, _ := strings.Cut(line, " - ")
		mount, filesystem := strings.Split(before, " "), strings.Split(after, " ")
		if len(mount) < 5 || len(filesystem) < 3 {
			continue
		}
		root, mountPoint := mount[3], mount[4]
		fsType, options := filesystem[0], filesystem[2]
		if g.v2 && fsType == "cgroup2" || !g.v2 && fsType == "cgroup" && listHas(options, controller) {
			// Of several mounts, take the mount that shows the most groups.
			if folders := foldersOf(g.name, unescape(root), unescape(mountPoint)); len(folders) >= len(g.folders) {
				g.folders = folders
			}
		}
	}
	return g
}

func listHas(list, word string) bool { return slices.Contains(strings.Split(list, ","), word) }

// foldersOf returns the folders of a group and its ancestors, where the group root is mounted at
// mountPoint. It returns nil if the group is not under root.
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
