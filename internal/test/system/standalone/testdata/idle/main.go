// Idle dials the address in its argument, and then receives until the connection ends.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/gompi/gompi/ucx"
)

func main() {
	w, err := ucx.NewWorker()
	if err != nil {
		log.Fatal(err)
	}
	e, err := w.Dial(context.Background(), os.Args[1], os.Getenv("SECRET"))
	for err == nil {
		if _, err = e.Recv(context.Background(), ucx.AnyTag, nil); err == nil {
			fmt.Println("connected")
		}
	}
	log.Fatal(err)
}
