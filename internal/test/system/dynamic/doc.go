// Package dynamic tests jobs that grow and heal, as whole jobs under gompirun: Spawn, Respawn and spare hosts.
// It has only tests, which need the build tag "system".
package dynamic
