// Package cloud opens the locations of backups, which may be in S3, Google Cloud Storage or Azure Blob Storage.
// Their libraries are large and slow to compile, so only warren-backup and the plugin import it.
package cloud

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"slices"
	"strings"

	"gocloud.dev/blob"
	"gocloud.dev/gcerrors"

	"github.com/warren-mq/warren/backup"
	"github.com/warren-mq/warren/broker/control"
)

// An object is uploaded in parts, two at a time, which bounds the memory that it takes.
var upload = blob.WriterOptions{ContentType: "application/octet-stream", BufferSize: 8 << 20, MaxConcurrency: 2}

// Open returns the location at a path or a URL. A URL's path is a prefix in its bucket. Credentials come from the environment.
func Open(ctx context.Context, address string) (backup.Location, error) {
	if folder, isFolder, err := backup.ParseFolder(address); isFolder {
		return folder, err
	}
	u, err := url.Parse(address)
	switch {
	case err != nil:
		return nil, errors.New("the location is not a valid URL")
	case !slices.Contains([]string{"s3", "gs", "azblob"}, u.Scheme):
		return nil, fmt.Errorf("a location is a folder, or starts with s3://, gs://, azblob:// or file://, and not with %s://", u.Scheme)
	case u.User != nil || strings.Contains(u.Host, ":"): // A slash in the secret makes a host of the key.
		return nil, errors.New("the location's credentials belong in the environment, and not in its URL")
	case u.Host == "":
		return nil, fmt.Errorf("the location names no bucket: write it as %s://BUCKET/PREFIX", u.Scheme)
	}
	trimCredentials()
	name, prefix := u.Scheme+"://"+u.Host+u.Path, strings.Trim(u.Path, "/")
	u.Path, u.RawPath = "", ""
	opened, err := blob.OpenBucket(ctx, u.String())
	if err != nil {
		return nil, fmt.Errorf("opening %s: %w", name, err)
	}
	if prefix != "" {
		opened = blob.PrefixedBucket(opened, prefix+"/")
	}
	return bucket{opened, name}, nil
}

// trimCredentials mends those that come from a Secret whose values end in a newline. The libraries read only the environment.
func trimCredentials() {
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		if strings.HasPrefix(name, "AWS_") || strings.HasPrefix(name, "AZURE_") {
			_ = os.Setenv(name, control.TrimSecret([]byte(value))) // The name is known to be valid.
		}
	}
}

type bucket struct {
	objects *blob.Bucket
	name    string
}

func (b bucket) String() string { return b.name }

func (b bucket) Create(ctx context.Context, key string) (io.WriteCloser, error) {
	return b.objects.NewWriter(ctx, key, new(upload))
}

func (b bucket) Open(ctx context.Context, key string) (io.ReadCloser, error) {
	r, err := b.objects.NewReader(ctx, key, nil)
	if gcerrors.Code(err) == gcerrors.NotFound {
		return nil, fmt.Errorf("%s: %w", key, fs.ErrNotExist)
	}
	return r, err
}

func (b bucket) List(ctx context.Context, folder string) (objects []backup.Object, err error) {
	for list := b.objects.List(&blob.ListOptions{Prefix: folder}); ; {
		object, err := list.Next(ctx)
		if err == io.EOF { //nolint:errorlint // A lost connection may wrap it, and must not pass for the end of the list.
			return objects, nil
		} else if err != nil {
			return nil, err
		}
		objects = append(objects, backup.Object{Key: object.Key, Size: object.Size, Modified: object.ModTime})
	}
}

func (b bucket) Delete(ctx context.Context, key string) error {
	if err := b.objects.Delete(ctx, key); gcerrors.Code(err) != gcerrors.NotFound {
		return err
	}
	return nil
}
