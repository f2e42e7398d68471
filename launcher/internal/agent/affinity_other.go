//go:build !linux

package agent

func setAffinity([]int) error { return nil }
