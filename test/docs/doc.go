// Package docs holds the tests of the manual: that its links resolve, and that
// the errors which it quotes still exist.
package docs
