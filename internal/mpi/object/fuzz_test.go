package object

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/gompi/gompi/internal/base/errs"
)

// An error keeps its text and its class on the way to another rank, and any bytes are some error.
func FuzzError(f *testing.F) {
	f.Add("a" + fieldSeparator + "b")
	f.Add(string(encodeError(errs.New(errs.Count, "cause"))))
	f.Fuzz(func(t *testing.T, text string) {
		if passedOn := decodeError([]byte(text)); decodeError(encodeError(passedOn)).Error() != passedOn.Error() {
			t.Errorf("%q changes when it is passed on", passedOn)
		}
		got := decodeError(encodeError(fmt.Errorf("%s%w", text, errs.Count)))
		if !errors.Is(got, errs.Count) || !strings.Contains(text, fieldSeparator) && !strings.HasPrefix(got.Error(), text) {
			t.Errorf("%q came back as %q", text, got)
		}
	})
}
