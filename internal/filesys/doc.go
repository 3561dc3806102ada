// Package filesys has the file-system operations that package os lacks: changes
// that survive a power cut, locks, and checks of ownership.
//
// The system drops a lock when its process ends, however that happens, so a crash
// leaves nothing to clean up.
package filesys
