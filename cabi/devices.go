//go:build cgo && linux

package main

import "C"

import (
	"fmt"
	"os"

	_ "github.com/gompi/gompi/gpu" // registers the driver
	"github.com/gompi/gompi/internal/base/device"
)

// gompiAdoptCUDA is called once the program has loaded the CUDA driver. If gompi
// cannot use that driver, every pointer is treated as host memory.
//
//export gompiAdoptCUDA
func gompiAdoptCUDA() {
	driver, err := device.Load()
	if err != nil {
		fmt.Fprintf(os.Stderr, "gompi: warning: every buffer is taken to be host memory: %v\n", err)
		return
	}
	device.QueryDriver(driver)
}
