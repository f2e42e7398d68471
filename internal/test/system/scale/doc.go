// Package scale tests the launcher's control plane on large jobs and bad networks: the start of many
// ranks and hosts, the tree of agents, outages, resets and encryption. The tests need the build tag system.
package scale
