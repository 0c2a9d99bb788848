package main

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the golden files")

const shop = "testdata/shop.yaml"

type result struct {
	t        *testing.T
	args     []string
	status   int
	out, err string
}

// plugin runs a command with the given standard input.
func plugin(t *testing.T, stdin string, args ...string) result {
	t.Helper()
	var out, errOut bytes.Buffer
	status := run(t.Context(), args, strings.NewReader(stdin), &out, &errOut)
	return result{t, args, status, out.String(), errOut.String()}
}

// want checks the exit status, and that each text is in the output or among the errors.
func (r result) want(status int, texts ...string) result {
	r.t.Helper()
	if r.status != status {
		r.t.Fatalf("%q exits with %d, want %d:\n%s%s", r.args, r.status, status, r.out, r.err)
	}
	for _, text := range texts {
		if !strings.Contains(r.out+r.err, text) {
			r.t.Errorf("%q does not say %q:\n%s%s", r.args, text, r.out, r.err)
		}
	}
	return r
}

// golden compares the output with testdata/NAME.golden.
func (r result) golden(name string) {
	r.t.Helper()
	path := filepath.Join("testdata", name+".golden")
	if *update {
		write(r.t, path, r.err+r.out)
	}
	if want := read(r.t, path); r.err+r.out != want {
		r.t.Errorf("%q differs from %s (-update rewrites it):\n%s%s", r.args, path, r.err, r.out)
	}
}

func decode[T any](r result) (value T) {
	r.t.Helper()
	check(r.t, json.Unmarshal([]byte(r.out), &value))
	return value
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	return string(data)
}

func write(t *testing.T, path, text string) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	check(t, os.WriteFile(path, []byte(text), 0o644))
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// resource is a manifest whose spec has the given fields.
func resource(kind, name, fields string) string {
	return "---\n{apiVersion: messaging.warren.dev/v1alpha1, kind: " + kind + ", metadata: {name: " + name + "}, spec: {brokerRef: {name: main}, " + fields + "}}\n"
}
