// Package standalone tests package ucx without MPI, between emulated hosts.
package standalone
