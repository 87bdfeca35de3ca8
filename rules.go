package voidkeys

import "embed"

// NodeRules holds the modules of the Node library that the page at /verify runs too, under their paths from here.
//
//go:embed sdk/node/src/errors.js sdk/node/src/rules/*.js
var NodeRules embed.FS
