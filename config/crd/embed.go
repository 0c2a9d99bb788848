// Package crd holds the generated CustomResourceDefinitions, for programs that check manifests with no cluster.
package crd

import "embed"

// Bases has a file for each kind.
//
//go:embed bases/*.yaml
var Bases embed.FS
