package hdfs

import (
	"bufio"
	"encoding/binary"
	"io"
	"net"
	"path"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protowire"
)

const (
	fakeBlockSize   = 1024
	fakeReplication = 3
)

// A fakeCluster is a NameNode and a DataNode on loopback, which speak enough of Hadoop's
// protocols for the real client to write files. The interop tests use a real cluster.
type fakeCluster struct {
	nameNode, dataNode net.Listener

	mu     sync.Mutex // guards the fields below
	files  map[string]*fakeFile
	byID   []*fakeFile
	faults map[string][]fakeResult // by RPC method; each is used once
	calls  map[string]int
	// failedPipelines is how many of the next connections the DataNode refuses.
	failedPipelines int
	// dropSyncs makes the DataNode store data, and close the connection instead of acknowledging a sync.
	dropSyncs    bool
	erasureCoded bool
}

// A fakeFile has no blocks of its own: every block has its file's ID.
type fakeFile struct {
	id          int
	isDir, open bool
	data        []byte
	synced      int   // bytes that a sync packet has covered
	dataInSyncs int   // bytes that came in sync packets
	replication []int // each value that it has had
}

// A fakeResult is the NameNode's response, or its exception. The zero value closes the connection
// after the call has taken effect.
type fakeResult struct {
	exception, message string
	response           []byte
}

func startFakeCluster(t *testing.T) *fakeCluster {
	t.Helper()
	c := &fakeCluster{files: map[string]*fakeFile{}, faults: map[string][]fakeResult{}, calls: map[string]int{}}
	c.add("/").isDir = true
	c.nameNode, c.dataNode = serve(t, c.serveNameNode), serve(t, c.serveDataNode)
	return c
}

// serve handles connections until the test ends, and then waits for the client to close them.
func serve(t *testing.T, handle func(*bufio.Reader, io.Writer)) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	var wg sync.WaitGroup
	wg.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			wg.Go(func() {
				defer conn.Close()
				handle(bufio.NewReader(conn), conn)
			})
		}
	})
	t.Cleanup(func() {
		listener.Close()
		wg.Wait()
	})
	return listener
}

// locked runs f while the servers are idle.
func (c *fakeCluster) locked(f func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	f()
}

func (c *fakeCluster) inject(method string, faults ...fakeResult) {
	c.locked(func() { c.faults[method] = append(c.faults[method], faults...) })
}

func (c *fakeCluster) add(name string) *fakeFile {
	f := &fakeFile{id: len(c.byID)}
	c.files[name], c.byID = f, append(c.byID, f)
	return f
}

// message encodes pairs of a field number and an int, a string or a nested message.
func message(fields ...any) []byte {
	encoded := []byte{}
	for i := 0; i < len(fields); i += 2 {
		number := protowire.Number(fields[i].(int))
		switch value := fields[i+1].(type) {
		case int:
			encoded = protowire.AppendVarint(protowire.AppendTag(encoded, number, protowire.VarintType), uint64(value))
		case string:
			encoded = protowire.AppendString(protowire.AppendTag(encoded, number, protowire.BytesType), value)
		case []byte:
			encoded = protowire.AppendBytes(protowire.AppendTag(encoded, number, protowire.BytesType), value)
		}
	}
	return encoded
}

func intField(encoded []byte, field protowire.Number) int {
	number, _ := protoField(encoded, field)
	return int(number)
}

func bytesField(encoded []byte, nesting ...protowire.Number) []byte {
	for _, field := range nesting {
		_, encoded = protoField(encoded, field)
	}
	return encoded
}

// readBytes returns nil if the connection ends first.
func readBytes(r io.Reader, n int) []byte {
	data := make([]byte, n)
	if _, err := io.ReadFull(r, data); err != nil {
		return nil
	}
	return data
}

func (c *fakeCluster) serveNameNode(r *bufio.Reader, w io.Writer) {
	const preambleSize = 7
	readBytes(r, preambleSize)
	for {
		length := readBytes(r, lengthSize)
		if length == nil {
			return
		}
		var parts [3][]byte // the RPC header, the method and the request
		rest := readBytes(r, int(binary.BigEndian.Uint32(length)))
		for i := range parts {
			part, n := protowire.ConsumeBytes(rest)
			parts[i], rest = part, rest[max(n, 0):]
		}
		callID := int(protowire.DecodeZigZag(uint64(intField(parts[0], 3))))
		if callID < 0 { // the connection context, which has no response
			continue
		}
		result := c.call(string(bytesField(parts[1], 1)), parts[2])
		var packet []byte
		switch {
		case result.exception != "":
			packet = protowire.AppendBytes(nil, message(1, callID, 2, 1, 4, result.exception, 5, result.message))
		case result.response != nil:
			packet = protowire.AppendBytes(protowire.AppendBytes(nil, message(1, callID, 2, 0)), result.response)
		default:
			return
		}
		if _, err := w.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(packet))), packet...)); err != nil {
			return
		}
	}
}

func (c *fakeCluster) call(method string, request []byte) fakeResult {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.calls[method]++
	if len(c.faults[method]) == 0 {
		return c.execute(method, request)
	}
	fault := c.faults[method][0]
	c.faults[method] = c.faults[method][1:]
	if fault.exception == "" && fault.response == nil {
		c.execute(method, request)
	}
	return fault
}

// execute uses the field numbers of Hadoop's ClientNamenodeProtocol.proto.
func (c *fakeCluster) execute(method string, request []byte) fakeResult {
	respond := func(fields ...any) fakeResult { return fakeResult{response: message(fields...)} }
	notFound := fakeResult{exception: "java.io.FileNotFoundException"}
	name := string(bytesField(request, 1))
	f := c.files[name]
	switch method {
	case "getServerDefaults":
		return respond(1, message(1, fakeBlockSize, 2, 512, 3, packetSize, 4, fakeReplication, 5, 4096))
	case "renewLease", "abandonBlock", "fsync":
		return respond()
	case "updateBlockForPipeline":
		return respond(1, c.block(intField(bytesField(request, 1), 2)))
	case "mkdirs":
		for dir := name; c.files[dir] == nil; dir = path.Dir(dir) {
			c.add(dir).isDir = true
		}
		return respond(1, 1)
	case "create":
		if c.files[path.Dir(name)] == nil {
			return notFound
		}
		f = c.add(name)
		f.open, f.replication = true, []int{intField(request, 6)}
		return respond(1, c.status(f))
	case "getFileInfo":
		if f == nil {
			return respond()
		}
		return respond(1, c.status(f))
	}
	if f == nil || f.isDir {
		return notFound
	}
	switch method {
	case "addBlock":
		return respond(1, c.block(f.id))
	case "append":
		f.open = true
		return respond(2, c.status(f))
	case "complete", "recoverLease":
		f.open = false
	case "setReplication":
		f.replication = append(f.replication, intField(request, 2))
	case "truncate":
		f.data = f.data[:intField(request, 2)]
	case "rename2":
		delete(c.files, name)
		c.files[string(bytesField(request, 2))] = f
		return respond()
	case "delete":
		delete(c.files, name)
	default:
		return fakeResult{exception: "org.apache.hadoop.ipc.RpcNoSuchMethodException", message: method}
	}
	return respond(1, 1)
}

// status returns an HdfsFileStatusProto.
func (c *fakeCluster) status(f *fakeFile) []byte {
	fileType, policyID := 2, 0
	if f.isDir {
		fileType = 1
	}
	if c.erasureCoded {
		policyID = 1
	}
	return message(1, fileType, 2, "", 3, len(f.data), 4, message(1, 0o755), 5, "ann", 6, "ann", 7, 0, 8, 0,
		11, fakeBlockSize, 13, f.id, 17, message(4, policyID))
}

// block returns a LocatedBlockProto.
func (c *fakeCluster) block(id int) []byte {
	node := message(1, "127.0.0.1", 2, "localhost", 3, "uuid", 4, c.dataNode.Addr().(*net.TCPAddr).Port, 5, 0, 6, 0)
	return message(1, message(1, "pool", 2, id, 3, 1), 2, 0, 3, message(1, node), 4, 0, 5, message(1, "", 2, "", 3, "", 4, ""))
}

func (c *fakeCluster) serveDataNode(r *bufio.Reader, w io.Writer) {
	const versionAndOpSize = 3
	readBytes(r, versionAndOpSize)
	size, err := binary.ReadUvarint(r)
	if err != nil {
		return
	}
	id := intField(bytesField(readBytes(r, int(size)), 1, 1, 1), 2)
	var refuse bool
	c.locked(func() {
		refuse = c.failedPipelines > 0
		c.failedPipelines = max(0, c.failedPipelines-1)
	})
	if refuse {
		return
	}
	for response := message(1, 0); response != nil; response = c.receivePacket(r, id) {
		if _, err := w.Write(protowire.AppendBytes(nil, response)); err != nil {
			return
		}
	}
}

// receivePacket returns the acknowledgement, or nil to close the connection.
func (c *fakeCluster) receivePacket(r io.Reader, id int) []byte {
	lengths := readBytes(r, 6)
	if lengths == nil {
		return nil
	}
	header := readBytes(r, int(binary.BigEndian.Uint16(lengths[4:])))
	payload := readBytes(r, int(binary.BigEndian.Uint32(lengths))-4)
	if header == nil || payload == nil {
		return nil
	}
	// The fields of PacketHeaderProto have fixed sizes. The payload begins with checksums.
	sequence, dataSize := int64(binary.LittleEndian.Uint64(header[10:])), int(binary.LittleEndian.Uint32(header[21:]))
	c.mu.Lock()
	defer c.mu.Unlock()
	f := c.byID[id]
	if f.open {
		f.data = append(f.data, payload[len(payload)-dataSize:]...)
	}
	if intField(header, 5) == 1 {
		if c.dropSyncs {
			return nil
		}
		f.dataInSyncs += dataSize
		f.synced += len(f.data) - max(f.synced, (len(f.data)-1)/fakeBlockSize*fakeBlockSize) // only this block
	}
	return message(1, int(protowire.EncodeZigZag(sequence)), 2, 0)
}
