//go:build unix

package file

import (
	"io/fs"
	"os"
	"syscall"
)

// inheritOwner gives f the group and the owner of another file, as far as the process may.
func inheritOwner(f *os.File, from fs.FileInfo) {
	if stat, ok := from.Sys().(*syscall.Stat_t); ok {
		_ = f.Chown(-1, int(stat.Gid))
		_ = f.Chown(int(stat.Uid), -1)
	}
}
