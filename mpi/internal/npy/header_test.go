package npy

import (
	"encoding/binary"
	"slices"
	"testing"
)

func fileWith(version byte, header string) []byte {
	file := append([]byte(magic), version, 0)
	if version == 1 {
		return append(binary.LittleEndian.AppendUint16(file, uint16(len(header))), header...)
	}
	return append(binary.LittleEndian.AppendUint32(file, uint32(len(header))), header...)
}

// A header that is accepted means the same when it is written again.
func FuzzHeader(f *testing.F) {
	for _, header := range []string{
		"{'descr': '<f8', 'fortran_order': False, 'shape': (3, 4), }",
		`{"shape":(4L,),u'descr':">U3","fortran_order":True}`,
		"{'descr': '<M8[ns]', 'fortran_order': False, 'shape': ()}",
		`{'descr': [('a', '>i2', (2, 3)), ('', '|V4'), (('title', 'gr\xf6\u00dfe'), [("it's", '|b1')])], 'fortran_order': True, 'shape': (0,)}`,
	} {
		for version := range byte(3) {
			f.Add(1+version, header)
		}
	}
	f.Fuzz(func(t *testing.T, version byte, text string) {
		_, _ = Parse([]byte(text))
		h, err := Parse(fileWith(version, text))
		if err != nil {
			return
		}
		file, err := h.Encode()
		if err != nil {
			return // escapes have made it too long
		}
		again, err := Parse(file)
		if err != nil {
			t.Fatalf("%q: %v", file, err)
		}
		if start, _ := DataOffset(file); start != len(file) || start%alignment != 0 {
			t.Errorf("the elements start at %d, after %d bytes", start, len(file))
		}
		if again.Type.String() != h.Type.String() || again.Type.Size != h.Type.Size || again.Fortran != h.Fortran || !slices.Equal(again.Shape, h.Shape) {
			t.Errorf("%+v came back as %+v", h, again)
		}
	})
}
