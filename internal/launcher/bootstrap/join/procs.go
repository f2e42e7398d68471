package join

import (
	"os"
	"runtime"
)

// defaultProcs is what the runtime chose, which counts on having every CPU of the process's to itself.
var defaultProcs = runtime.GOMAXPROCS(0)

// limitProcs sets GOMAXPROCS, as gompirun would have, unless the user or the program has chosen it. A program's
// choice of 1 does not stand, since the offload worker needs a processor of its own.
func limitProcs(procs int) {
	current := runtime.GOMAXPROCS(0)
	switch {
	case os.Getenv("GOMAXPROCS") != "":
	case current == defaultProcs && current != procs:
		runtime.GOMAXPROCS(procs)
	case current < 2:
		runtime.GOMAXPROCS(2)
	}
}
