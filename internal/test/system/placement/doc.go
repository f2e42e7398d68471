// Package placement tests binding, the counting of cores and Yama under a guest kernel that has NUMA
// nodes, hardware threads and cgroup v2. Its tests need the build tag "system".
package placement
