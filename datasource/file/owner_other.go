//go:build !unix

package file

import (
	"io/fs"
	"os"
)

// inheritOwner has nothing to do where a new file takes its access from its folder.
func inheritOwner(*os.File, fs.FileInfo) {}
