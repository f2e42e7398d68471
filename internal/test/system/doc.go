// Package system holds, in its folders, the slow tests on whole emulated systems: guest kernels,
// schedulers, many hosts, long outages and a browser. They have the build tag "system", which keeps
// them out of a plain "go test ./...":
//
//	go test -p 1 -tags system ./internal/test/system/...
package system
