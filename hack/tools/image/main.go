// Command image packs a folder as Warren's container image, in the archive format of `docker save`.
package main

import (
	"archive/tar"
	"bytes"
	"flag"
	"io"
	"log"
	"os"
	"path/filepath"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// config is the last stage of the Dockerfile.
var config = v1.Config{
	Env:          []string{"PATH=/"},
	User:         "65532:65532",
	ExposedPorts: map[string]struct{}{"5672/tcp": {}, "15672/tcp": {}},
	Entrypoint:   []string{"/warren"},
}

func main() {
	tag := flag.String("name", "", "the image's name and tag")
	arch := flag.String("arch", "", "the architecture that the programs were built for")
	root := flag.String("root", "", "the folder of programs")
	out := flag.String("out", "", "the archive to write")
	flag.Parse()
	log.SetFlags(0)
	if err := write(*tag, *arch, *root, *out); err != nil {
		log.Fatal(err)
	}
}

func write(imageName, arch, root, out string) error {
	tag, err := name.NewTag(imageName)
	if err != nil {
		return err
	}
	files, err := pack(root)
	if err != nil {
		return err
	}
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) {
		return io.NopCloser(bytes.NewReader(files)), nil
	}, tarball.WithCompressedCaching)
	if err != nil {
		return err
	}
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: arch, Config: config, RootFS: v1.RootFS{Type: "layers"}})
	if err != nil {
		return err
	}
	if image, err = mutate.AppendLayers(image, layer); err != nil {
		return err
	}
	return tarball.WriteToFile(out, tag, image)
}

// pack leaves out times and owners, so that the same programs always give the same image.
func pack(root string) ([]byte, error) {
	entries, err := os.ReadDir(root)
	if err != nil {
		return nil, err
	}
	var packed bytes.Buffer
	archive := tar.NewWriter(&packed)
	for _, entry := range entries {
		program, err := os.ReadFile(filepath.Join(root, entry.Name()))
		if err != nil {
			return nil, err
		}
		if err := archive.WriteHeader(&tar.Header{Name: entry.Name(), Mode: 0o755, Size: int64(len(program))}); err != nil {
			return nil, err
		}
		if _, err := archive.Write(program); err != nil {
			return nil, err
		}
	}
	err = archive.Close()
	return packed.Bytes(), err
}
