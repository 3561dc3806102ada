package filesys

// SyncDir does nothing: Windows has no such call, and NTFS journals names.
func SyncDir(string) error { return nil }
