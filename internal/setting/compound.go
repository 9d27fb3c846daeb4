package setting

import (
	"errors"
	"fmt"

	"github.com/spf13/viper"

	"github.com/spillway-go/spillway/internal/syntax/doctree"
)

// Parsed is what parse makes of a text. Its error follows the setting's name, and must
// not quote the text.
func Parsed[T any](p *T, parse func(text string) (T, error)) Value {
	return Value{single, func(text, _ string) (err error) {
		*p, err = parse(text)
		return err
	}}
}

// ListOf is a [List] of what [Parsed] reads.
func ListOf[T any](p *[]T, parse func(text string) (T, error)) Value {
	return Value{list, func(text, _ string) error {
		item, err := parse(text)
		*p = append(*p, item)
		return err
	}}
}

// Records is a setting that is a list of maps, which only a file can hold. table binds
// the keys of one of them, each of which begins with key and a dot.
func Records[T any](key string, p *[]T, table func(*T) Table) Setting {
	return Setting{
		Key:    key,
		NoFlag: true,
		Value:  Value{single, func(_, _ string) error { return errors.New("can be given only in the settings file") }},
		record: func() Table {
			*p = append(*p, *new(T))
			return table(&(*p)[len(*p)-1])
		},
	}
}

func (f *file) readRecords(s Setting, e doctree.Entry) {
	if e.Value.Kind != doctree.List {
		f.refuse(e.Key, fmt.Errorf(`%s must be a list; begin each item with "- "`, s.Key))
		return
	}
	for i := 0; i < len(e.Value.Items) && !f.full(); i++ {
		v := viper.New()
		record := newFile(s.record(), f.path, f.ours)
		record.readSection(s.Key+".", &e.Value.Items[i])
		f.faults = append(f.faults, record.faults...)
		place := func(s Setting) origin { return record.origins[s.Key] }
		if err := errors.Join(v.MergeConfigMap(record.values), record.table.decode(v, "", place)); err != nil {
			f.faults = append(f.faults, err)
		}
	}
}
