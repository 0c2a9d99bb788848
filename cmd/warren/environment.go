package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/pflag"
)

// readEnvironment takes each flag that was not given from its variable, such as WARREN_DATA_DIR for --data-dir.
// A release ignores a variable that it does not know, where an unknown flag would stop it from starting.
func readEnvironment(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		variable := "WARREN_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		value, found := os.LookupEnv(variable)
		if !found || flag.Changed {
			return
		}
		if invalid := flags.Set(flag.Name, value); invalid != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", variable, invalid))
		}
	})
	return err
}
