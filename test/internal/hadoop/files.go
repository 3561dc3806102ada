package hadoop

import "context"

// A File is what the NameNode knows of a file.
type File struct {
	Path        string // without scheme and host
	Size        int64  // lags behind while the file is open
	Open        bool   // some client holds its lease
	Owner       string
	Replication int
}

// List returns the files at any depth below dir, sorted by path, and none if dir
// does not exist. Here and in the readers a path is in the cluster, unless it begins with file://.
func (c *Cluster) List(ctx context.Context, dir string) ([]File, error) {
	return ask[[]File](ctx, c, "list", dir)
}

// ReadDecompressed returns a file's flushed bytes, through the codec that Hadoop picks for its extension, if any.
// Zstandard is read by libzstd directly, since Hadoop's codec needs its native library.
func (c *Cluster) ReadDecompressed(ctx context.Context, path string) ([]byte, error) {
	return ask[[]byte](ctx, c, "readDecompressed", path)
}

// A SequenceFile is the content of a file of that format. Classes have their simple names.
type SequenceFile struct {
	ValueClass  string // BytesWritable or Text
	Compression string // NONE, RECORD or BLOCK
	Codec       string // such as GzipCodec, or empty
	Records     []Record
}

// A Record is one entry of a [SequenceFile].
type Record struct {
	Key   int64
	Value []byte
}

// ReadSequenceFile reads a SequenceFile whose keys are LongWritable, as Flume's are.
func (c *Cluster) ReadSequenceFile(ctx context.Context, path string) (SequenceFile, error) {
	return ask[SequenceFile](ctx, c, "readSequenceFile", path)
}

// An AvroFile is the content of an Avro container.
type AvroFile struct {
	Schema, Codec string
	Records       [][]byte // decoded by Avro's library, and encoded again
}

// ReadAvro reads a container with Avro's own reader.
func (c *Cluster) ReadAvro(ctx context.Context, path string) (AvroFile, error) {
	return ask[AvroFile](ctx, c, "readAvro", path)
}

// CountEvents returns the records of a closed SequenceFile, or else the lines of a file, which may be compressed.
func (c *Cluster) CountEvents(ctx context.Context, path string) (int64, error) {
	return ask[int64](ctx, c, "countEvents", path)
}

// Delete removes a file, or a directory with all that it holds.
func (c *Cluster) Delete(ctx context.Context, path string) error {
	return c.process.Call(ctx, request{Op: "delete", Path: path}, nil)
}

// Configure changes a directory as an administrator, and first creates it, open to all, if
// necessary. The setting is a word and a value: mode, nameQuota, spaceQuota, erasureCoding,
// storagePolicy, encryptionKey, file (an empty one to create in it) or movedTo.
func (c *Cluster) Configure(ctx context.Context, dir, setting string) error {
	return c.process.Call(ctx, request{Op: "configure", Path: dir, Value: setting}, nil)
}

func ask[T any](ctx context.Context, c *Cluster, op, path string) (T, error) {
	var result T
	err := c.process.Call(ctx, request{Op: op, Path: path}, &result)
	return result, err
}
