// Package voidkeys holds the files outside internal that the service serves: the description of its HTTP API,
// and the Node library's rules.
package voidkeys

import _ "embed"

// OpenAPI is openapi.yaml, which the service also serves.
//
//go:embed openapi.yaml
var OpenAPI []byte
