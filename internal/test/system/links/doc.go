// Package links tests whole jobs on emulated hosts whose data crosses a network that fails, is overheard
// or has slow uplinks, and measures what healing and encryption cost. It needs the build tag system:
//
//	go test -tags system ./internal/test/system/links
//	go test -tags system ./internal/test/system/links -run '^$' -bench Cost -baseline CHECKOUT
package links
