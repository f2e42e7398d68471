package file

import (
	"slices"
	"testing"
)

// Whatever hints are given, blocks fit the buffer, and the hints that are reported can be given again.
func FuzzHints(f *testing.F) {
	f.Add("cb_buffer_size\x004096\x00striping_unit\x00 1000 \x00romio_cb_read\x00Enable\x00file_perm\x000640\x00")
	f.Add("cb_config_list\x00io1:4, io2,*:*\x00collective_buffering\x00false\x00cb_nodes\x00-1\x00")
	f.Add("cb_buffer_size\x001\x00cb_block_size\x002147483647\x00access_style\x00read_once\x00unknown")
	f.Fuzz(func(t *testing.T, wire string) {
		h := defaultHints().with([]byte(wire))
		if size := h.blockSize(); size < 1 || size > max(h.bufferSize/slots, 1) {
			t.Errorf("a block has %d bytes, and the buffer %d", size, h.bufferSize)
		}
		reported := h.list(1)
		if err := CheckHints(reported); err != nil {
			t.Error(err)
		}
		again := defaultHints().with(encodeHints(reported))
		if !slices.Equal(again.list(1), reported) {
			t.Errorf("%q came back as %q", reported, again.list(1))
		}
	})
}
