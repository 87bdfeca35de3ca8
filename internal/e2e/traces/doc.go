// Package traces follows requests through the built binary: into its replies, its log and its audit records,
// and by OTLP to a collector.
package traces
