// Package bounded reads files whose names come from a user, and so may be of any size.
package bounded

import (
	"fmt"
	"io"
	"os"
)

// ReadFile is like [os.ReadFile], but refuses a file of more than so many MiB, or one
// that never ends.
func ReadFile(path string, mebibytes int) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close() //nolint:errcheck // it is only read
	limit := mebibytes << 20
	data, err := io.ReadAll(io.LimitReader(file, int64(limit)+1))
	if len(data) > limit {
		return nil, fmt.Errorf("%s is larger than %d MiB", path, mebibytes)
	}
	return data, err
}
