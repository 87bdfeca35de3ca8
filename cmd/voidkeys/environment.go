package main

import (
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

// configuration lists the groups of flags that can also be set as VOIDKEYS_<FLAG>. A flag outside
// them confirms or chooses an action, which a forgotten variable must never do.
var configuration = []kong.Group{
	{Key: "store", Title: "Store:"},
	{Key: "server", Title: "Server:"},
	{Key: "sso", Title: "Single sign-on:"},
	{Key: "ledger", Title: "Ledger:"},
	{Key: "delivery", Title: "Delivery:"},
	{Key: "limits", Title: "Limits:"},
	{Key: "policy", Title: "Rotation policy:"},
	{Key: "client", Title: "Connection:"},
}

// variable reads the environment, without the spaces or the carriage return that a file of variables may add.
func variable(name string) string { return strings.TrimSpace(os.Getenv(name)) }

// variableOf names the environment variable of a flag, or returns "" if it has none.
func variableOf(flag *kong.Flag) string {
	if flag == nil || flag.Group == nil {
		return ""
	}
	return "VOIDKEYS_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
}

// fromEnvironment supplies a flag that the command line left out. Kong's own env tag is not used:
// it fails on an empty variable, and on a bad one that belongs to another command.
func fromEnvironment(_ *kong.Context, _ *kong.Path, flag *kong.Flag) (any, error) {
	name := variableOf(flag)
	value := variable(name)
	if value == "" {
		return nil, nil
	}
	// A trial run, so that the error names the variable that is at fault.
	scan := kong.ScanFromTokens(kong.Token{Type: kong.FlagValueToken, Value: value})
	trial := reflect.New(flag.Target.Type()).Elem()
	if trial.Kind() == reflect.Pointer {
		trial.Set(reflect.New(trial.Type().Elem()))
	}
	if err := flag.Mapper.Decode(&kong.DecodeContext{Value: flag.Value, Scan: scan}, trial); err != nil {
		return nil, fmt.Errorf("set by %s: %s", name, maskArguments(err.Error(), []string{value}))
	}
	return value, nil
}

// flagHelp adds a flag's default and variable to its help.
func flagHelp(value *kong.Value) string {
	help := value.Help
	if value.Flag != nil && value.Default != "" {
		help += " Default: " + value.Default + "."
	}
	if name := variableOf(value.Flag); name != "" {
		help += " [$" + name + "]"
	}
	return help
}

// typed reports whether a flag was given on the command line, rather than by its variable.
func typed(call *kong.Context, name string) bool {
	return slices.ContainsFunc(call.Path, func(p *kong.Path) bool {
		return p.Flag != nil && p.Flag.Name == name && !p.Resolved
	})
}

// given reports whether a flag was given, on the command line or by its variable.
func given(call *kong.Context, name string) bool {
	return slices.ContainsFunc(call.Path, func(p *kong.Path) bool { return p.Flag != nil && p.Flag.Name == name })
}

// givenEmpty names the flag or the variable that gave a text or a list no value, or returns "".
func givenEmpty(call *kong.Context, flag *kong.Flag) string {
	if typed(call, flag.Name) {
		if flag.Target.Len() == 0 {
			return "--" + flag.Name
		}
	} else if value, set := os.LookupEnv(variableOf(flag)); set && (strings.TrimSpace(value) == "" || flag.Target.Len() == 0) {
		return variableOf(flag)
	}
	return ""
}
