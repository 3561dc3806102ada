// Package docs holds the tests of the manual: that its links resolve, that the errors
// which it quotes still exist, and that its examples work.
package docs
