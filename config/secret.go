package config

import "github.com/spillway-go/spillway/internal/setting"

// A Secret is text that does not show when it is printed, logged or marshaled. The zero
// Secret is empty.
type Secret struct {
	// It is a pointer because fmt does not call the String method of a value in an unexported
	// field. A Secret in such a field then prints as an address.
	text *string
}

// NewSecret returns a Secret that holds text.
func NewSecret(text string) Secret { return Secret{&text} }

// Reveal returns the text.
func (s Secret) Reveal() string {
	if s.text == nil {
		return ""
	}
	return *s.text
}

// String returns "[hidden]", or nothing if the secret is empty.
func (s Secret) String() string {
	if !s.isSet() {
		return ""
	}
	return "[hidden]"
}

// MarshalText returns the same as [Secret.String].
func (s Secret) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

func (s Secret) isSet() bool { return s.Reveal() != "" }

func (s *Secret) value() setting.Value {
	return setting.Secret(func(text string) { *s = NewSecret(text) })
}
