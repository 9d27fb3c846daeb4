//go:build aix || dragonfly || linux || openbsd || solaris

package file

import (
	"io/fs"
	"syscall"
	"time"
)

// changeTime returns the file's ctime, which no program can set back.
func changeTime(info fs.FileInfo) time.Time {
	return time.Unix(info.Sys().(*syscall.Stat_t).Ctim.Unix())
}
