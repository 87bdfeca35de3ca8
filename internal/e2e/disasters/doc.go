// Package disasters recovers from each disaster with the built binary, and checks that nothing honest was lost and
// nothing that was withdrawn came back.
package disasters
