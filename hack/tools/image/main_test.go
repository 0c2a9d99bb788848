package main

import (
	"archive/tar"
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

func TestTheDockerfileAgreesWithTheArchive(t *testing.T) {
	root, out := t.TempDir(), filepath.Join(t.TempDir(), "image.tar")
	must(t, os.WriteFile(filepath.Join(root, "warren"), []byte("program"), 0o600))
	must(t, write("example.com/warren:v1", "arm64", root, out))
	image, err := tarball.ImageFromPath(out, nil)
	must(t, err)
	got, err := image.ConfigFile()
	must(t, err)

	dockerfile, err := os.ReadFile("../../../Dockerfile")
	must(t, err)
	build, last, _ := strings.Cut(string(dockerfile), "\nFROM scratch\nCOPY --from=build /src/dist/root/ /\n")
	if !strings.Contains(build, "\nRUN make image-root ") || last == "" {
		t.Fatal("the Dockerfile must put on scratch what `make image-root` builds, as `make image-archive` does")
	}
	if want := configOf(t, last); !reflect.DeepEqual(got.Config, want) || got.Platform().String() != "linux/arm64" {
		t.Errorf("the archive has %+v for %s\nthe Dockerfile has %+v", got.Config, got.Platform(), want)
	}

	files := mutate.Extract(image)
	defer files.Close()
	file, err := tar.NewReader(files).Next()
	must(t, err)
	if "/"+file.Name != got.Config.Entrypoint[0] || file.Mode != 0o755 {
		t.Errorf("the archive holds %s with mode %o, want an entrypoint that anyone can run", file.Name, file.Mode)
	}
}

func configOf(t *testing.T, stage string) v1.Config {
	config := v1.Config{ExposedPorts: map[string]struct{}{}}
	for line := range strings.Lines(stage) {
		switch instruction, value, _ := strings.Cut(strings.TrimSpace(line), " "); instruction {
		case "", "#":
		case "ENV":
			config.Env = append(config.Env, value)
		case "USER":
			config.User = value
		case "EXPOSE":
			for port := range strings.FieldsSeq(value) {
				config.ExposedPorts[port+"/tcp"] = struct{}{}
			}
		case "ENTRYPOINT":
			must(t, json.Unmarshal([]byte(value), &config.Entrypoint))
		default:
			t.Errorf("the archive has nothing to match %q", line)
		}
	}
	return config
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
