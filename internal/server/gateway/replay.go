package gateway

import (
	"errors"
	"io"
	"sync"
)

// maxKept is how much of a body is kept to be sent again. An HTTP/2 server that turns a request
// away does so within a round trip, before much has been sent.
const maxKept = 256 << 10

var errNotKept = errors.New("the request must be sent again, and its body was not kept")

// A replayBuffer keeps the start of a body, so that it can be copied more than once. A new copy
// may begin while an abandoned one still waits for the source.
type replayBuffer struct {
	reading sync.Mutex // held while the source is read
	source  io.Reader  // goes on returning the error that ended it

	mu      sync.Mutex
	total   int64  // how much has been read from the source
	kept    []byte // all of that, or else nil
	forgets bool
}

// keepNoMore drops what is kept at the next read from the source.
func (b *replayBuffer) keepNoMore() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.forgets = true
}

func (b *replayBuffer) canReplay() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.total == int64(len(b.kept))
}

// copyTo writes the body from its first byte.
func (b *replayBuffer) copyTo(w io.Writer) error {
	buf := buffers.Get().(*buffer)
	defer buffers.Put(buf)
	for offset := int64(0); ; {
		piece, err := b.pieceAt(offset, buf[:])
		if len(piece) > 0 {
			if _, err := w.Write(piece); err != nil {
				return err
			}
			offset += int64(len(piece))
		}
		if err == io.EOF { //nolint:errorlint // A reader returns it bare, and may wrap it in a true error.
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// pieceAt returns some of the body from an offset on. It may use buf for that.
func (b *replayBuffer) pieceAt(offset int64, buf []byte) ([]byte, error) {
	if piece, err := b.keptAt(offset); piece != nil || err != nil {
		return piece, err
	}
	b.reading.Lock()
	defer b.reading.Unlock()
	if piece, err := b.keptAt(offset); piece != nil || err != nil { // an abandoned copy has read more meanwhile
		return piece, err
	}
	n, err := b.source.Read(buf)
	b.keep(buf[:n])
	return buf[:n], err
}

// keptAt returns what has been read past an offset, or nil if nothing has.
func (b *replayBuffer) keptAt(offset int64) ([]byte, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case offset == b.total:
		return nil, nil
	case b.kept == nil:
		return nil, errNotKept
	}
	return b.kept[offset:], nil
}

func (b *replayBuffer) keep(piece []byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.total += int64(len(piece))
	if b.forgets || b.total > maxKept {
		b.kept = nil
	} else {
		b.kept = append(b.kept, piece...)
	}
}
