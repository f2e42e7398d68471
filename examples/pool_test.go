package examples

import "testing"

func TestPool(t *testing.T) {
	wantText(t, output(t, 1, "pool", "-workers", "3"), "4 tasks have arrived, and the pool has grown to 1\n", "16 tasks have arrived, and the pool has grown to 3\n",
		"8 tasks have arrived, and the pool has grown to 2\n", "There are 24432 primes below 280000\n")
}
