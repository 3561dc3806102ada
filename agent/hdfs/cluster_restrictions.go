package hdfs

import (
	"cmp"
	"crypto/aes"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	hdfsclient "github.com/colinmarc/hdfs/v2"
)

// errUnsupported marks a directory whose files the HDFS client cannot write correctly.
var errUnsupported = errors.New("not supported")

func statusOf(info fs.FileInfo) *hdfsclient.FileStatus {
	status, _ := info.Sys().(*hdfsclient.FileStatus)
	return status
}

// checkReplicated refuses erasure coding. The client would write plain replicas
// where readers expect stripes. status is that of dir, or of a file in it.
func checkReplicated(dir string, status *hdfsclient.FileStatus) error {
	if status.GetEcPolicy().GetId() == 0 { // replication
		return nil
	}
	return fmt.Errorf("%s is erasure-coded, which is %w since such files cannot be synced: run hdfs ec -setPolicy -replicate on it",
		dir, errUnsupported)
}

// storagePolicies are the policies that use storage other than DISK, by ID.
var storagePolicies = map[uint32]string{
	1: "PROVIDED", 2: "COLD", 5: "WARM", 10: "ONE_SSD", 12: "ALL_SSD", 14: "ALL_NVDIMM", 15: "LAZY_PERSIST",
}

// checkStoragePolicy fails for a policy that the client cannot follow. The client sends
// no storage type, so a DataNode uses DISK storage, if it has any.
func checkStoragePolicy(dir string, status *hdfsclient.FileStatus, defaultPolicy uint32) error {
	name, ok := storagePolicies[cmp.Or(status.GetStoragePolicy(), defaultPolicy)]
	if !ok {
		return nil
	}
	return fmt.Errorf("%s has the storage policy %s, which is %w: this sink writes replicas only to DISK storage, so DataNodes without DISK storage refuse them; "+
		"write under the policy HOT, and change it afterwards with hdfs storagepolicies and hdfs mover", dir, name, errUnsupported)
}

// The client supports only 128-bit keys, though AES has longer ones.
const zoneKeyBytes = aes.BlockSize

func unsupportedKey(dir string) error {
	return fmt.Errorf("%s is in an encryption zone whose key is not 128-bit AES, which is %w: "+
		"use a zone with a key from hadoop key create -size 128", dir, errUnsupported)
}

// explainKeyError interprets an error in creating a file in an encryption zone, which the
// client reports only as text. In these cases the client has already removed the file.
func explainKeyError(dir string, err error) error {
	if err == nil {
		return nil
	}
	cause := cmp.Or(errors.Unwrap(err), err).Error() // without the path, which events can choose
	switch {
	case strings.HasPrefix(cause, "kms: unexpected key size"), strings.HasPrefix(cause, "not supported CipherSuite"):
		return unsupportedKey(dir)
	case strings.HasPrefix(cause, "kms: ") && (strings.Contains(cause, "not allowed to") || strings.Contains(cause, "not authorized to")):
		return fmt.Errorf("%s: %w", cause, fs.ErrPermission)
	}
	return err
}

// The search for a file in an encryption zone lists this many directories, and this
// many entries of each.
const (
	maxListedDirs    = 20
	maxListedEntries = 100
)

// checkEncryptionZone finds the size of a zone's key. The client exposes the size only in a
// file's status, so it returns a note if the zone has no file yet.
func checkEncryptionZone(client *hdfsclient.Client, dir string, status *hdfsclient.FileStatus) (note string, err error) {
	const hasCrypt = 2 // of HdfsFileStatusProto.Flags
	if status.GetFlags()&hasCrypt == 0 {
		return "", nil
	}
	queue := []string{dir}
	for i := 0; i < len(queue) && i < maxListedDirs; i++ {
		for _, info := range listSome(client, queue[i]) {
			key := statusOf(info).GetFileEncryptionInfo().GetKey()
			switch {
			case info.IsDir():
				queue = append(queue, path.Join(queue[i], info.Name()))
			case len(key) == zoneKeyBytes:
				return "", nil
			case len(key) > 0:
				return "", unsupportedKey(dir)
			}
		}
	}
	return "the directory is in an encryption zone with no files, so the key size is unknown: " +
		"only 128-bit AES keys work, so check with hadoop key list -metadata", nil
}

// listSome returns the first entries of dir, and none if it cannot be read.
func listSome(client *hdfsclient.Client, dir string) []fs.FileInfo {
	reader, err := client.Open(dir)
	if err != nil {
		return nil
	}
	defer reader.Close()
	entries, _ := reader.Readdir(maxListedEntries)
	return entries
}

// pathExceptions are the exceptions with which a NameNode refuses one path.
var pathExceptions = []string{
	"AccessControlException", "SnapshotAccessControlException", "ParentNotDirectoryException", "InvalidPathException",
	"UnresolvedLinkException", "UnresolvedPathException",
	"FSLimitException$PathComponentTooLongException", "FSLimitException$MaxDirectoryItemsExceededException",
}

// quotaExceptions have a message that names the directory with the quota.
var quotaExceptions = []string{"NSQuotaExceededException", "DSQuotaExceededException", "QuotaByStorageTypeExceededException"}

func (c *cluster) refusal(file string, err error) (limited string, refused bool) {
	exception := exceptionOf(err)
	if slices.Contains(quotaExceptions, exception) {
		remote, _ := errors.AsType[remoteError](err)
		return quotaDir(file, remote.Message()), true
	}
	return "", isAny(err, fs.ErrPermission, fs.ErrInvalid, errUnsupported) || slices.Contains(pathExceptions, exception)
}

// quotaDir returns the directory above file that message names, or else the root.
func quotaDir(file, message string) string {
	dir := path.Dir(file)
	for dir != path.Dir(dir) && !strings.Contains(message, " "+dir+" is exceeded") {
		dir = path.Dir(dir)
	}
	return dir
}

// exceptionOf returns the class of a NameNode's exception without its package, or "".
func exceptionOf(err error) string {
	remote, ok := errors.AsType[remoteError](err)
	if !ok {
		return ""
	}
	class := remote.Exception()
	return class[strings.LastIndexByte(class, '.')+1:]
}
