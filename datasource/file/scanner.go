package file

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Metadata can hide a change: NFS caches it until the file is opened, and
// Windows has no ctime. So files that look unchanged are read as well, as often
// as this budget allows: on every scan, unless they are large or many.
const (
	auditBudget = 256 << 10 // bytes for each scan
	minFileCost = 16 << 10  // what a smaller file counts as
)

var errNoRuleFiles = errors.New("the folder has no *.yaml, *.yml or *.json file")

// A snapshot is what one scan found: at least one file, or an error.
type snapshot struct {
	files map[string]reading // by document name
	// generation is the folder that really holds the files. A swap changes it.
	generation string
	err        error
}

// A scanner takes snapshots of a file or a folder.
type scanner struct {
	root      location
	wasFolder bool
	last      map[string]reading
	auditDebt int64 // the cost of the last audit that the budget has yet to pay
}

// scan returns a snapshot, and whether it is whole. It is not if the folder was
// swapped meanwhile: then it may mix old files with new ones.
func (s *scanner) scan() (snap snapshot, whole bool) {
	s.auditDebt = max(s.auditDebt-auditBudget, 0)
	audit := s.auditDebt == 0

	if info, err := os.Stat(s.root.path); err == nil && info.IsDir() {
		before := generation(s.root)
		snap = s.scanFolder(audit)
		snap.generation = generation(s.root)
		whole = snap.generation == before
	} else {
		snap = s.scanFile(audit)
		whole = true
	}

	s.last = snap.files
	if audit {
		for _, r := range snap.files {
			s.auditDebt += int64(max(len(r.data), minFileCost))
		}
	}
	return snap, whole
}

func (s *scanner) scanFile(audit bool) snapshot {
	r := s.read(s.root, audit)
	switch {
	case !r.exists():
		return snapshot{err: s.root.wrap(fs.ErrNotExist)}
	case r.err != nil && s.wasFolder:
		// As a document, this would say that the folder's files were deleted.
		return snapshot{err: r.err}
	}
	s.wasFolder = false
	return snapshot{files: map[string]reading{s.root.name: r}}
}

func (s *scanner) scanFolder(audit bool) snapshot {
	s.wasFolder = true
	entries, err := os.ReadDir(s.root.path)
	if err != nil {
		return snapshot{err: s.root.wrap(err)}
	}
	files := make(map[string]reading, len(s.last))
	for _, entry := range entries {
		if entry.IsDir() || !isRuleFile(entry.Name()) {
			continue
		}
		loc := s.root.child(entry.Name())
		if r := s.read(loc, audit); r.exists() {
			files[loc.name] = r
		}
	}
	if len(files) == 0 {
		return snapshot{err: s.root.wrap(errNoRuleFiles)}
	}
	return snapshot{files: files}
}

func (s *scanner) read(loc location, audit bool) reading {
	last := s.last[loc.name]
	if audit {
		last.stamp = nil
	}
	return reread(loc, last)
}

// isRuleFile tells rule files from other entries, such as editors' locks,
// backups and swap files, and the schema that they are edited with.
func isRuleFile(name string) bool {
	name = strings.ToLower(name)
	switch filepath.Ext(name) {
	case ".yaml", ".yml", ".json":
		return !strings.ContainsAny(name[:1], ".#~") && !strings.HasSuffix(name, ".schema.json")
	}
	return false
}

// generation returns where the folder's ..data link leads, as in a Kubernetes
// volume, or else where the folder itself does.
func generation(folder location) string {
	path := folder.child("..data").path
	if _, err := os.Lstat(path); err != nil {
		path = folder.path
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	return path
}
