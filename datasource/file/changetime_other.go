//go:build !unix

package file

import (
	"io/fs"
	"time"
)

// changeTime returns the file's mtime, for want of a ctime.
func changeTime(info fs.FileInfo) time.Time { return info.ModTime() }
