// Package files tests parallel files against what ordinary tests cannot set up: jobs that are killed
// while they write, a full disk, and NFS with two clients.
package files
