package tail

import (
	"io/fs"
	"os"

	"golang.org/x/sys/windows"
)

// openFile, unlike os.Open, leaves others free to rename and delete the file. It also
// opens directories.
func openFile(path string) (*os.File, fileID, error) {
	name, err := windows.UTF16PtrFromString(path)
	if err != nil {
		return nil, fileID{}, err
	}
	const share = windows.FILE_SHARE_READ | windows.FILE_SHARE_WRITE | windows.FILE_SHARE_DELETE
	handle, err := windows.CreateFile(name, windows.GENERIC_READ, share, nil, windows.OPEN_EXISTING, windows.FILE_FLAG_BACKUP_SEMANTICS, 0)
	if err != nil {
		return nil, fileID{}, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	var info windows.ByHandleFileInformation
	if err := windows.GetFileInformationByHandle(handle, &info); err != nil {
		_ = windows.CloseHandle(handle) // the first error says more
		return nil, fileID{}, &fs.PathError{Op: "stat", Path: path, Err: err}
	}
	id := fileID{Device: uint64(info.VolumeSerialNumber), Inode: uint64(info.FileIndexHigh)<<32 | uint64(info.FileIndexLow)}
	return os.NewFile(uintptr(handle), path), id, nil
}

func idAt(path string, _ fs.FileInfo) (fileID, error) {
	handle, id, err := openFile(path)
	if err != nil {
		return fileID{}, err
	}
	return id, handle.Close()
}

// isDeleted reports whether the open file has no name left.
func isDeleted(handle *os.File) bool {
	var info windows.ByHandleFileInformation
	err := windows.GetFileInformationByHandle(windows.Handle(handle.Fd()), &info)
	return err == nil && info.NumberOfLinks == 0
}
