package ucx_test

import (
	"context"
	"reflect"
	"testing"

	"github.com/gompi/gompi/ucx"
)

func TestNoMethodCanPanicOnANilReceiver(t *testing.T) {
	for _, zero := range []any{new(ucx.Lane), new(ucx.Interface), new(ucx.Message), new(ucx.Worker), new(ucx.Listener), new(ucx.Endpoint), new(ucx.Region)} {
		for _, receiver := range []reflect.Value{reflect.ValueOf(zero), reflect.Zero(reflect.TypeOf(zero))} {
			for method, call := range receiver.Methods() {
				var args []reflect.Value
				for in := range call.Type().Ins() {
					switch in {
					case reflect.TypeFor[context.Context]():
						args = append(args, reflect.ValueOf(t.Context()))
					case reflect.TypeFor[string]():
						args = append(args, reflect.ValueOf("127.0.0.1:0, and long enough for a secret"))
					default:
						args = append(args, reflect.Zero(in))
					}
				}
				results := call.Call(args)
				if last := results[len(results)-1]; last.Type() == reflect.TypeFor[error]() && last.IsNil() {
					t.Errorf("%T.%s gives no error", zero, method.Name)
				}
			}
		}
	}
}
