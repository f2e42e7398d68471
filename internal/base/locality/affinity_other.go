//go:build !linux

package locality

// KnownAffinity returns nil, since only Linux binds processes to CPUs.
func KnownAffinity() []int { return nil }
