//go:build !linux

package agent

// Affinity returns nil: only Linux keeps a thread to some processors.
func Affinity() []int { return nil }

func setAffinity([]int) error { return nil }
