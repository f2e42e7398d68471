package gpu_test

import (
	"reflect"
	"testing"

	"github.com/gompi/gompi/gpu"
)

func TestMethodsOfNilAndZeroValuesDoNotPanic(t *testing.T) {
	for _, pointer := range []reflect.Type{
		reflect.TypeFor[*gpu.Device](), reflect.TypeFor[*gpu.Buffer[int32]](), reflect.TypeFor[*gpu.Pinned[int32]](),
		reflect.TypeFor[*gpu.Stream](), reflect.TypeFor[*gpu.Event](), reflect.TypeFor[*gpu.Module](), reflect.TypeFor[*gpu.Comm](),
		reflect.TypeFor[*gpu.Team](), reflect.TypeFor[*gpu.Array[int32]](),
	} {
		for kind, receiver := range map[string]reflect.Value{"nil": reflect.Zero(pointer), "zero": reflect.New(pointer.Elem())} {
			for i := range pointer.NumMethod() {
				method := receiver.Method(i)
				args := make([]reflect.Value, method.Type().NumIn())
				if method.Type().IsVariadic() {
					args = args[:len(args)-1]
				}
				for i := range args {
					args[i] = reflect.Zero(method.Type().In(i))
				}
				func() {
					defer func() {
						if p := recover(); p != nil {
							t.Errorf("%s of a %s %v: %v", pointer.Method(i).Name, kind, pointer, p)
						}
					}()
					method.Call(args)
				}()
			}
		}
	}
}
