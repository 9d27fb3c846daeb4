package gateway

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"
	"time"
)

func TestBodyStaysAtItsEndOnceTheServerClosesIt(t *testing.T) {
	r := withImpatientBody(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/", strings.NewReader("all")), time.Minute)
	_, err := io.ReadAll(r.Body)
	must(t, err)

	r.Body.(*impatientBody).body = iotest.ErrReader(http.ErrBodyReadAfterClose)
	_, err = r.Body.Read(make([]byte, 1))
	equal(t, "a further read is EOF", errors.Is(err, io.EOF), true)
	equal(t, "the client's fault", clientFault(r), 0)
}
