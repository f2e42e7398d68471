package simulated

import "unsafe"

// Backing returns the bytes behind a range of a device's addresses, as a network card would reach them.
func (d *Driver) Backing(addresses []byte) []byte {
	d.mu.Lock()
	defer d.mu.Unlock()
	e, offset := d.find(uintptr(unsafe.Pointer(unsafe.SliceData(addresses))))
	return e.data[offset:][:len(addresses)]
}
