// Command gompi holds the tools that inspect, measure and tune a cluster. See
// docs/tools.md. Each tool is a package under internal; this one only lists
// them.
package main

import (
	"fmt"
	"os"

	"github.com/urfave/cli/v2"

	"github.com/gompi/gompi/cmd/gompi/internal/bench"
	"github.com/gompi/gompi/cmd/gompi/internal/compare"
	"github.com/gompi/gompi/cmd/gompi/internal/doctor"
	"github.com/gompi/gompi/cmd/gompi/internal/env"
	"github.com/gompi/gompi/cmd/gompi/internal/info"
	"github.com/gompi/gompi/cmd/gompi/internal/report"
	"github.com/gompi/gompi/cmd/gompi/internal/status"
	"github.com/gompi/gompi/cmd/gompi/internal/tune"
	"github.com/gompi/gompi/cmd/gompi/internal/usage"
	"github.com/gompi/gompi/cmd/gompi/internal/vet"
	"github.com/gompi/gompi/internal/base/limits"
)

func main() {
	vet.ServeGoVet()
	app := usage.App("gompi", "inspect, measure and tune a cluster", []*cli.Command{
		info.Command(),
		doctor.Command(),
		bench.Command(),
		compare.Command(),
		tune.Command(),
		status.Command(),
		report.Command(),
		env.Command(),
		vet.Command(),
	})
	if err := app.Run(os.Args); err != nil {
		usage.DeferToRankZero(err)
		fmt.Fprintln(os.Stderr, "gompi:", limits.Explain(err))
		os.Exit(usage.ExitCode(err))
	}
}
