package windlass

import (
	"encoding/base64"
	"fmt"
	"unicode/utf8"
)

// GenerateOnce returns the text that the primary's Secret or ConfigMap holds under key, or else a
// new one. It records nothing: put the value in the child that you apply. If the kind has
// [Use.Fields], they must include data.
func (k Kind[T]) GenerateOnce(cx *Context, name, key string, generate func() string) (string, error) {
	return k.GenerateOnceIn(cx, cx.Namespace(), name, key, generate)
}

// GenerateOnceIn is [Kind.GenerateOnce] in any namespace.
func (k Kind[T]) GenerateOnceIn(cx *Context, namespace, name, key string, generate func() string) (string, error) {
	if namespace == "" {
		return "", Permanent(fmt.Errorf("the primary has no namespace; give that of %s %s to GenerateOnceIn", k.Kind, name))
	}
	children, err := Kind[withData](k).Owned(cx)
	if err != nil {
		return "", err
	}
	for _, child := range children {
		held, found := child.Data[key]
		if !found || child.Namespace != namespace || child.Name != name {
			continue
		}
		if k.APIVersion != "v1" || k.Kind != "Secret" {
			return held, nil
		}
		text, err := base64.StdEncoding.DecodeString(held)
		if err != nil || !utf8.Valid(text) {
			return "", Permanent(fmt.Errorf("the key %s of Secret %s is not UTF-8 text; remove it to get a new value", key, name))
		}
		return string(text), nil
	}
	return generate(), nil
}

// withData stands in for the author's type, which may have stringData alone.
type withData struct {
	Metadata `json:"metadata"`
	Data     map[string]string `json:"data"`
}
