package face

import (
	"cmp"
	"os"
	"sync"

	"github.com/gompi/gompi/internal/base/setting"
)

// A controlVariable is a setting, as the text that its environment variable has.
type controlVariable = setting.Variable

var controlVariables = sync.OnceValue(setting.Variables)

// settingCapacity is the bytes of a control variable's value, with its terminator.
const settingCapacity = 4096

//mpi:bind T_cvar_get_index
func (l *Library) settingIndex(name string) (index int, err error) {
	err = l.withTools(func() (err error) {
		index, err = indexOfName(controlVariables(), name, func(v controlVariable) bool { return v.Name == name })
		return err
	})
	return index, err
}

func (l *Library) withSetting(index int, f func(*controlVariable)) error {
	return l.withTools(func() error {
		err := checkToolIndex("control variables", index, len(controlVariables()))
		if err == nil {
			f(&controlVariables()[index])
		}
		return err
	})
}

// A rank reads its settings as it joins. The standard wants the same description at all times, so it is the
// write that says when that is too late.
//
//mpi:bind T_cvar_get_info
func (l *Library) settingInfo(index int, name address, nameLength, verbosity ints, dtype, enum optionalHandle, description address, descriptionLength, bind, scope ints) error {
	return l.withSetting(index, func(v *controlVariable) {
		putText(name, nameLength, v.Name)
		putText(description, descriptionLength, v.Meaning)
		verbosity.putOptional(mpiTVerbosityUserBasic)
		dtype.put(mpiChar)
		enum.put(mpiTEnumNull)
		bind.putOptional(mpiTBindNoObject)
		scope.putOptional(mpiTScopeAllEq)
	})
}

//mpi:bind T_cvar_handle_alloc
func (l *Library) settingOpen(index int, _ address) (h handle, count int, err error) {
	err = l.withSetting(index, func(v *controlVariable) { h = l.tools.objects.add(&toolObject{setting: v}) })
	return h, settingCapacity, err
}

func (l *Library) withSettingHandle(h handle, f func(*controlVariable) error) error {
	return l.withTools(func() error {
		if v := l.toolObject(h).setting; v != nil {
			return f(v)
		}
		return fail(mpiTErrInvalidHandle, "it is not a handle of a control variable")
	})
}

//mpi:bind T_cvar_handle_free
func (l *Library) settingClose(h *handle) error {
	return l.withSettingHandle(*h, func(*controlVariable) error {
		l.tools.objects.remove(*h)
		*h = mpiTCvarHandleNull
		return nil
	})
}

//mpi:bind T_cvar_read
func (l *Library) settingRead(h handle, dst output) error {
	return l.withSettingHandle(h, func(v *controlVariable) error {
		dst.putString(cmp.Or(os.Getenv(v.Name), v.Default), settingCapacity)
		return nil
	})
}

//mpi:bind T_cvar_write
func (l *Library) settingWrite(h handle, src output) error {
	return l.withSettingHandle(h, func(v *controlVariable) error {
		if l.phase.Load() == running {
			return fail(mpiTErrCvarSetNotNow, "%s can be set only before MPI_Init or MPI_Session_init", v.Name)
		}
		value := address(src).goString()
		_, err := setting.Read(func(name string) string { return map[string]string{v.Name: value}[name] })
		if err != nil {
			return fail(mpiTErrInvalid, "%v", err)
		}
		return os.Setenv(v.Name, value)
	})
}
