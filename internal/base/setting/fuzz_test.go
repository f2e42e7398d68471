package setting

import (
	"strings"
	"testing"
)

// A value of any setting is refused by name, or leaves all numbers in range.
func FuzzSettings(f *testing.F) {
	for _, seed := range []string{"1", "0.5", "64 MiB", "shm,tcp", "^eth0,10.0.0.0/8", "5000-5010", "mlx5_0:1:3", "sleep", "row/rack"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		for _, v := range Variables() {
			s, err := Read(func(name string) string { return map[string]string{v.Name: value}[name] })
			if err != nil && !strings.HasPrefix(err.Error(), v.Name) ||
				err == nil && (s.UnexpectedLimit < 0 || s.FanOut < 2 || min(s.JoinTimeout, s.FailureTimeout) <= 0 || min(s.StallAfter, s.PortTimeout) < 0) {
				t.Errorf("%s=%q gives %+v, %v", v.Name, value, s, err)
			}
		}
	})
}
