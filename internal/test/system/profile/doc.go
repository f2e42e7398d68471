// Package profile tests what a running job tells of its speed, on emulated hosts, and the page of
// gompi report, in a browser.
package profile
