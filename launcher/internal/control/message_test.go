package control

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/gompi/gompi/internal/launcher/bootstrap"
)

// Agents and ranks of other releases decode by these names, and skip a name that
// they do not know. None may go while Version and bootstrap.WireVersion stay.
func TestWireNames(t *testing.T) {
	for message, names := range map[reflect.Type]string{
		reflect.TypeFor[Message]():           "Kind Rank Count Text Pids Note Hello Start Exit",
		reflect.TypeFor[Hello]():             "Allowance Topology",
		reflect.TypeFor[Start]():             "Job Apps Ranks Stdin",
		reflect.TypeFor[App]():               "Args Env Dir LaunchDir Path Shipped Self",
		reflect.TypeFor[Rank]():              "Rank App CPUs Procs",
		reflect.TypeFor[Exit]():              "Code Signal Provoked",
		reflect.TypeFor[bootstrap.Message](): "Kind Seq Code Topic Text Body Table Job Note",
		reflect.TypeFor[bootstrap.Notice]():  "Kind From To Key Body Votes",
		reflect.TypeFor[bootstrap.Job]():     "ID Secret Rank Size App Node Hosts OneMachine Crowded MachineRanks Reducers Check Trace Profile",
	} {
		var sent []string
		for field := range message.Fields() {
			sent = append(sent, cmp.Or(field.Tag.Get("msgpack"), field.Name))
		}
		for name := range strings.FieldsSeq(names) {
			if !slices.Contains(sent, name) {
				t.Errorf("%v no longer sends %s", message, name)
			}
		}
	}
}
