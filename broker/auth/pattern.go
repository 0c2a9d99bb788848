package auth

import "github.com/warren-mq/warren/topology"

// Pattern is the regular expression of a permission.
type Pattern = topology.Pattern

// CompilePattern compiles the regular expression of a permission.
func CompilePattern(expr string) (Pattern, error) { return topology.CompilePattern(expr) }
