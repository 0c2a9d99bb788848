// Firstrelease puts the servers of the first release in a folder, from which `make e2e` builds that release's image.
package main

import (
	"log"
	"os"
	"path/filepath"

	"github.com/warren-mq/warren/test/firstrelease"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: firstrelease FOLDER")
	}
	for _, name := range []string{"warren", "warren-operator"} {
		if err := install(name, os.Args[1]); err != nil {
			log.Fatal(err)
		}
	}
}

func install(name, dir string) error {
	built, err := firstrelease.Build(name)
	if err != nil {
		return err
	}
	program, err := os.ReadFile(built)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, name), program, 0o755) //nolint:gosec // it is a program
}
