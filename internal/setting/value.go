package setting

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spillway-go/spillway/internal/syntax/unit"
)

// A Value reads a setting's text into its place.
type Value struct {
	kind kind
	// parse is called for each item that is not empty.
	parse func(text, dir string) error
}

type kind uint8

const (
	single kind = iota
	list
	boolean
	duration
	secret
)

// Text is any text, kept exactly.
func Text(p *string) Value {
	return Value{single, func(text, _ string) error { *p = text; return nil }}
}

// Secret is like [Text], and hands the text to keep.
func Secret(keep func(string)) Value {
	return Value{secret, func(text, _ string) error { keep(text); return nil }}
}

// List is a list of texts, or one text with commas.
func List(p *[]string) Value {
	return Value{list, func(text, _ string) error { *p = append(*p, text); return nil }}
}

// Path is a path which, in a settings file, is relative to that file.
func Path(p *string) Value {
	return Value{single, func(text, dir string) error { *p = resolve(dir, text); return nil }}
}

// Paths is a [List] of what [Path] reads.
func Paths(p *[]string) Value {
	return Value{list, func(text, dir string) error { *p = append(*p, resolve(dir, text)); return nil }}
}

func resolve(dir, path string) string {
	if dir == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

// OneOf is one of some lower-case words, in any case.
func OneOf(p *string, words ...string) Value {
	return Value{single, func(text, _ string) error {
		*p = strings.ToLower(text)
		if !slices.Contains(words, *p) {
			return errors.New("must be one of " + strings.Join(words, ", "))
		}
		return nil
	}}
}

// Bool is true or false, and not yes, on or 1.
func Bool(p *bool) Value {
	return Value{boolean, func(text, _ string) error {
		*p = strings.EqualFold(text, "true")
		if !*p && !strings.EqualFold(text, "false") {
			return errors.New("must be true or false")
		}
		return nil
	}}
}

// Duration is a time above zero, with its unit.
func Duration(p *time.Duration) Value {
	return Value{duration, func(text, _ string) (err error) {
		*p, err = unit.ParseDuration(text)
		if err == nil && *p <= 0 {
			return errors.New("must be above 0")
		}
		return err
	}}
}

// set stores what viper holds. Empty text leaves the default.
func (v Value) set(held any, dir string) error {
	items, err := v.items(held)
	for _, text := range items {
		if v.kind == list {
			text = strings.TrimSpace(text)
		}
		if text != "" && err == nil {
			err = v.parse(text, dir)
		}
	}
	return err
}

// items turns what viper holds back into text, where that loses nothing.
func (v Value) items(held any) (items []string, err error) {
	switch held := held.(type) {
	case string:
		if v.kind != list {
			return []string{held}, nil
		}
		return strings.Split(held, ","), nil
	case []string:
		items = held
	case []any:
		for _, item := range held {
			text, ok := item.(string)
			if !ok {
				return nil, errors.New("has an item that is not text; put it in quotes")
			}
			items = append(items, text)
		}
	case map[string]any:
		return nil, errors.New("takes a value, not a map")
	default:
		if v.kind == boolean || v.kind == duration {
			return []string{fmt.Sprint(held)}, nil
		}
		// By now 007 has become 7, and 1.10 has become 1.1.
		return nil, errors.New("was not read as text, which may have changed it; put it in quotes")
	}
	if v.kind != list {
		return nil, errors.New("takes a single value, not a list")
	}
	return items, nil
}
