// Package browser tests the monitoring page in Chromium, under the build tag browser.
package browser
