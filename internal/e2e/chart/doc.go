// Package chart tests the Helm chart against a real Kubernetes API server. No pod runs: the tests run each container's
// command with the built binary, and with the variables and files that the API server says it would have.
// They have the build tag helm, and "bash .ci/run helm" installs what they need.
package chart
