package spillsentinel

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/spillway-go/spillway/internal/engine/chain"
)

// Attr spells an argument or an attachment, when a rule needs it.
func (c *call) Attr(name string) string {
	input := c.sentinel.Input
	if index, ok := argumentIndex(name); ok {
		if index < 0 {
			index += len(input.Args)
		}
		if index < 0 || index >= len(input.Args) {
			return ""
		}
		return spell(input.Args[index])
	}
	value, ok := input.Attachments[name]
	if !ok && strings.HasPrefix(name, "header.") { // rules have it in lower case
		for key, attached := range input.Attachments {
			if text, _ := key.(string); chain.CanonicalAttr(text) == name {
				return spell(attached)
			}
		}
	}
	return spell(value)
}

func argumentIndex(name string) (int, bool) {
	digits, ok := strings.CutPrefix(name, "arg.")
	if !ok {
		return 0, false
	}
	index, err := strconv.Atoi(digits)
	return index, err == nil
}

// spell is [fmt.Sprint], but quicker for the usual keys. As in Sentinel, nil is no value.
func spell(value any) string {
	switch v := value.(type) {
	case nil:
		return ""
	case string:
		return v
	case int:
		return strconv.Itoa(v)
	case int64:
		return strconv.FormatInt(v, 10)
	}
	return fmt.Sprint(value)
}
