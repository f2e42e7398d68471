// Package faulttest holds the stress tests: the seeded fault-injection harness,
// the soak test and a job of many ranks. It has no code for other packages to
// import, and injects faults only into processes and emulated hosts that it
// started. The tests are short unless a flag says otherwise:
//
//	go test ./internal/test/faulttest -run Faults -v -timeout 0 -parallel 8 -runs 500
//	go test ./internal/test/faulttest -run Links -v -timeout 0 -parallel 32 -link-runs 500 -outage 18s
//	go test ./internal/test/faulttest -run Soak -v -timeout 0 -soak 10m
package faulttest
