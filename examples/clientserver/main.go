// Clientserver uses package ucx alone, with no MPI and no launcher.
//
//	export SECRET=$(head -c 24 /dev/urandom | base64)
//	go run ./examples/clientserver -listen :7000 &
//	go run ./examples/clientserver -dial localhost:7000 some words
//
// The client asks for memory on the server, writes its words there, has the server turn them
// to upper case, and reads them back. The two use shared memory if they share a host, and else TCP.
package main

import (
	"context"
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/gompi/gompi/ucx"
)

// The tags of the messages.
const (
	keyTag  = iota // from the server: the key of the client's region
	workTag        // from the client: the region is filled
	doneTag        // from the server: the result is there
)

const regionSize = 1 << 20

func main() {
	listen := flag.String("listen", "", "be the server, at this `address`")
	dial := flag.String("dial", "", "be a client of the server at this `address`")
	flag.Parse()
	log.SetFlags(0)
	if (*listen == "") == (*dial == "") {
		log.Fatal("give either -listen or -dial, and the secret in the variable SECRET")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	w, err := ucx.NewWorker()
	if err != nil {
		log.Fatal(err)
	}
	if *listen != "" {
		err = server(ctx, w, *listen, os.Getenv("SECRET"))
	} else {
		err = client(ctx, w, *dial, os.Getenv("SECRET"), []byte(strings.Join(flag.Args(), " ")))
	}
	if err = errors.Join(err, w.Close()); err != nil {
		log.Fatal(err)
	}
}

func server(ctx context.Context, w *ucx.Worker, address, secret string) error {
	listener, err := w.Listen(address, secret)
	if err != nil {
		return err
	}
	fmt.Println("listening on", listener.Addr())
	for {
		e, err := listener.Accept(ctx)
		if ctx.Err() != nil {
			return nil
		} else if err != nil {
			return err
		}
		go func() {
			defer e.Close()
			lane, _ := e.Lane()
			fmt.Println("a client has come by", lane)
			fmt.Println("a client has gone:", serve(ctx, w, e))
		}()
	}
}

// serve works for one client, and returns why that has ended.
func serve(ctx context.Context, w *ucx.Worker, e *ucx.Endpoint) error {
	memory := make([]byte, regionSize)
	region, err := w.Register(memory, ucx.ReadWrite)
	if err != nil {
		return err
	}
	defer region.Close()
	if err := e.Send(ctx, keyTag, binary.LittleEndian.AppendUint64(nil, uint64(region.Key()))); err != nil {
		return err
	}
	for {
		if _, err := e.Recv(ctx, workTag, nil); err != nil {
			return err
		}
		for i, c := range memory {
			if 'a' <= c && c <= 'z' {
				memory[i] = c - 'a' + 'A'
			}
		}
		if err := e.Send(ctx, doneTag, nil); err != nil {
			return err
		}
	}
}

func client(ctx context.Context, w *ucx.Worker, address, secret string, text []byte) error {
	e, err := w.Dial(ctx, address, secret)
	if err != nil {
		return err
	}
	lane, why := e.Lane()
	fmt.Printf("connected by %s: %s\n", lane, why)

	var encoded [8]byte
	if _, err := e.Recv(ctx, keyTag, encoded[:]); err != nil {
		return err
	}
	key := ucx.Key(binary.LittleEndian.Uint64(encoded[:]))
	if err := e.Put(ctx, key, 0, text); err != nil {
		return err
	}
	if err := e.Send(ctx, workTag, nil); err != nil {
		return err
	}
	if _, err := e.Recv(ctx, doneTag, nil); err != nil {
		return err
	}
	if err := e.Get(ctx, key, 0, text); err != nil {
		return err
	}
	fmt.Printf("%s\n", text)
	return e.Close()
}
