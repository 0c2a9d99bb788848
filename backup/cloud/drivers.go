//go:build !race

package cloud

// Compiling these again for the race detector takes minutes, and the tests that it runs use only folders.
import (
	_ "gocloud.dev/blob/azureblob" // azblob://
	_ "gocloud.dev/blob/gcsblob"   // gs://
	_ "gocloud.dev/blob/s3blob"    // s3://
)
