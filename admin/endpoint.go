package admin

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"time"
)

// answerWithin bounds the wait for a source, since etcd's client would wait for ever.
const answerWithin = 20 * time.Second

// endpoint serves what answer returns, as JSON, to requests that have the role needed.
func endpoint[T any](g *gate, needed role, answer func(*http.Request, role) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), answerWithin)
		defer cancel()

		var body T
		who, err := g.admit(r, needed)
		if err == nil {
			body, err = answer(r.WithContext(ctx), who)
		}
		if err != nil {
			writeProblem(w, err)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(body) // fails only if the client has left
	}
}

// readBody decodes a request's JSON, of at most limit bytes.
func readBody[T any](r *http.Request, limit int64, into *T) error {
	tooLarge := refuse(http.StatusRequestEntityTooLarge, "the body is larger than %d KiB", limit>>10)
	if r.ContentLength > limit {
		return tooLarge
	}
	decoder := json.NewDecoder(http.MaxBytesReader(nil, r.Body, limit))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	if err == nil {
		_, err = decoder.Token()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err == nil {
			err = errors.New("something follows the object")
		}
	}
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return tooLarge
	}
	return refuse(http.StatusBadRequest, "the body is not the JSON object that this takes: %v", err)
}
