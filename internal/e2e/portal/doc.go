// Package portal tests the built binary's portal, and its page at /verify, in headless Chromium.
package portal
