package access

import "golang.org/x/sys/windows"

// allows opens a handle with the rights that mode needs, which changes nothing.
func allows(path string, mode Mode) error {
	name, err := windows.UTF16PtrFromString(path)
	if err != nil {
		return err
	}
	// For a directory, the second and third are the rights to list it and to add a file.
	rights := map[Mode]uint32{search: windows.FILE_READ_ATTRIBUTES, Read: windows.FILE_READ_DATA, Write: windows.FILE_WRITE_DATA}[mode]
	const shared = windows.FILE_SHARE_READ | windows.FILE_SHARE_WRITE | windows.FILE_SHARE_DELETE
	handle, err := windows.CreateFile(name, rights, shared, nil, windows.OPEN_EXISTING, windows.FILE_FLAG_BACKUP_SEMANTICS, 0)
	if err != nil {
		return err
	}
	return windows.CloseHandle(handle)
}
