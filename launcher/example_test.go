package launcher_test

import (
	"context"
	"fmt"
	"os"

	"github.com/gompi/gompi/launcher"
)

// The program's main has called launcher.Init.
func ExampleRun() {
	err := launcher.Run(context.Background(), launcher.Job{
		Programs: []launcher.Program{{Args: []string{"sh", "-c", "echo rank $PMI_RANK of $PMI_SIZE"}, Ranks: 2}},
		Stdout:   os.Stdout,
	})
	fmt.Println(err)
	// Unordered output:
	// rank 0 of 2
	// rank 1 of 2
	// <nil>
}
