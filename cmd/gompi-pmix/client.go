package main

import (
	"bytes"
	"fmt"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// This file holds all that depends on the memory layout of pmix_common.h, on 64-bit systems. The
// PMIx standard's ABI fixes it, and the system tests run on two versions of the library. The library copies
// what it is given before a call returns. The values that it returns are never freed: versions before
// 4.2 have only macros for that, and a process gets one short value for each rank.

const (
	rankWildcard = 1<<32 - 2
	scopeGlobal  = 3

	typeBool   = 1
	typeString = 3
	typeInt    = 6
	typeUint32 = 14
	typeBytes  = 27

	keyJobSize   = "pmix.job.size"
	keyAppNumber = "pmix.appnum"
	keyHostName  = "pmix.hname"
)

// process is pmix_proc_t.
type process struct {
	namespace [256]byte
	rank      uint32
}

// value is pmix_value_t. Its union holds a number or a pointer first, and then for typeBytes a length.
type value struct {
	kind  uint16
	union [3]uint64
}

func (v *value) pointer() *byte { return *(**byte)(unsafe.Pointer(&v.union)) }

// info is pmix_info_t.
type info struct {
	key [512]byte
	_   uint32 // flags
	value
}

// localOnly makes a get fail rather than ask the server.
var localOnly = flag("pmix.optional", true)

// flag returns a directive that is true or false.
func flag(key string, set bool) *info {
	directive := &info{value: value{kind: typeBool}}
	copy(directive.key[:], key)
	*(*bool)(unsafe.Pointer(&directive.union)) = set
	return directive
}

// client is this process's connection to the PMIx server.
type client struct {
	lib  *library
	self process
}

func (lib *library) check(call string, status int32) error {
	if status == 0 {
		return nil
	}
	return fmt.Errorf("%s of %s: %s", call, lib.name, lib.errorString(status))
}

func (lib *library) connect() (*client, error) {
	c := &client{lib: lib}
	return c, lib.check("PMIx_Init", lib.init(&c.self, nil, 0))
}

func (c *client) put(key string, data []byte) error {
	var pinner runtime.Pinner
	defer pinner.Unpin()
	first := unsafe.SliceData(data)
	pinner.Pin(first)
	v := &value{kind: typeBytes, union: [3]uint64{uint64(uintptr(unsafe.Pointer(first))), uint64(len(data))}}
	if err := c.lib.check("PMIx_Put", c.lib.put(scopeGlobal, key, v)); err != nil {
		return err
	}
	return c.lib.check("PMIx_Commit", c.lib.commit())
}

func (c *client) fence() error {
	all := &process{c.self.namespace, rankWildcard}
	return c.lib.check("PMIx_Fence", c.lib.fence(all, 1, flag("pmix.collect", false), 1))
}

// get returns a value of one of the kinds. With no directive it may ask the server.
func (c *client) get(rank uint32, key string, directive *info, kinds ...uint16) (*value, error) {
	var count uintptr
	if directive != nil {
		count = 1
	}
	var v *value
	if err := c.lib.check("PMIx_Get("+key+")", c.lib.get(&process{c.self.namespace, rank}, key, directive, count, &v)); err != nil {
		return nil, err
	}
	for _, kind := range kinds {
		if v != nil && v.kind == kind {
			return v, nil
		}
	}
	return nil, fmt.Errorf("PMIx_Get(%s) of %s returned a value of another type", key, c.lib.name)
}

// bytes returns what a rank has put.
func (c *client) bytes(rank uint32, key string) ([]byte, error) {
	v, err := c.get(rank, key, nil, typeBytes)
	if err != nil {
		return nil, err
	}
	return bytes.Clone(unsafe.Slice(v.pointer(), v.union[1])), nil
}

// number returns a number about a rank, or about the job. Slurm's are not all unsigned.
func (c *client) number(rank uint32, key string, directive *info) (int, error) {
	v, err := c.get(rank, key, directive, typeUint32, typeInt)
	if err != nil {
		return 0, err
	}
	return int(*(*uint32)(unsafe.Pointer(&v.union))), nil
}

// text returns a string that the server has told every client.
func (c *client) text(rank uint32, key string) (string, error) {
	v, err := c.get(rank, key, localOnly, typeString)
	if err != nil {
		return "", err
	}
	return unix.BytePtrToString(v.pointer()), nil
}

func (c *client) abort(code int, cause string) error {
	return c.lib.check("PMIx_Abort", c.lib.abort(int32(code), cause, nil, 0))
}

func (c *client) finalize() error { return c.lib.check("PMIx_Finalize", c.lib.finalize(nil, 0)) }
