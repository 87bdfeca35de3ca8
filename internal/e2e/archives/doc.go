// Package archives tests, through the built command, that no change to a sealed archive goes unnoticed.
package archives
