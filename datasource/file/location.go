package file

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
)

// A location is where a file or a folder is. Its paths are never cleaned, since
// ".." after a symbolic link does not lead where cleaning says it does.
type location struct {
	name string // as the user wrote it
	path string // absolute
}

// locate pins name to the working directory.
func locate(name string) (location, error) {
	if name == "" {
		return location{}, errors.New("the path of the rules is empty")
	}
	path, err := absolute(name)
	if err != nil {
		return location{}, fmt.Errorf("locate %s: %w", name, err)
	}
	return location{name: name, path: path}, nil
}

func absolute(path string) (string, error) {
	if filepath.IsAbs(path) {
		return path, nil
	}
	if runtime.GOOS == "windows" {
		// Windows itself cleans paths, and has a working directory per drive.
		return filepath.Abs(path)
	}
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	return join(dir, path), nil
}

func (l location) child(name string) location {
	return location{name: join(l.name, name), path: join(l.path, name)}
}

func join(dir, name string) string {
	if os.IsPathSeparator(dir[len(dir)-1]) {
		return dir + name
	}
	return dir + string(filepath.Separator) + name
}

// wrap makes err an error about l, under the name that the user knows.
func (l location) wrap(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return &fs.PathError{Op: "read", Path: l.name, Err: err}
}
