package abi

import (
	_ "embed"
	"fmt"
	"strings"
)

//go:embed mpich.txt
var mpichText string

// ValueSet is a set of constants that can stand in one another's place, with their values in MPICH's ABI.
type ValueSet struct {
	Name      string   // a type, if the set is for all parameters of that type
	Bits      bool     // the constants are flags that combine
	Params    []string // the int parameters that take it, as NAME or FUNCTION.NAME
	Constants []Constant
}

// Single is the name of the ValueSet whose constants have nothing to do with each other.
const Single = "single"

// LoadMPICH parses the table of MPICH's values.
func LoadMPICH() (sets []ValueSet, err error) {
	err = eachLine(mpichText, func(heading string) {
		heading, bits := strings.CutPrefix(heading, "bits ")
		name, params, _ := strings.Cut(heading, ":")
		sets = append(sets, ValueSet{Name: name, Bits: bits, Params: strings.Fields(params)})
	}, func(words []string) error {
		constants, err := parseConstants(words)
		set := &sets[len(sets)-1]
		set.Constants = append(set.Constants, constants...)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("mpich.txt: %w", err)
	}
	return sets, nil
}
