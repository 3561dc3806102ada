package source

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"example.com/millrace/agent/internal/otlp"
)

const otlpRetryDelay = time.Second

// An otlpCall is one request in any of OTLP's encodings.
type otlpCall struct {
	w         http.ResponseWriter
	r         *http.Request
	mediaType string
}

func newOTLPCall(w http.ResponseWriter, r *http.Request) otlpCall {
	return otlpCall{w, r, strings.TrimSuffix(otlp.MediaType(r.Header), "+proto")}
}

func (c otlpCall) isGRPC() bool { return c.mediaType == otlp.ContentGRPC && c.r.ProtoMajor == 2 }

// check refuses what is not an export of logs.
func (c otlpCall) check() (status int, err error) {
	path := otlp.HTTPPath
	if c.isGRPC() {
		path = otlp.GRPCPath
	}
	switch {
	case c.r.URL.Path != path:
		return http.StatusNotFound, fmt.Errorf("the path is %.80q: this source accepts only logs, at %s", c.r.URL.Path, path)
	case c.r.Method != http.MethodPost:
		c.w.Header().Set("Allow", http.MethodPost)
		return http.StatusMethodNotAllowed, errors.New("wrong HTTP method: send logs with POST")
	case !c.isGRPC() && c.mediaType != otlp.ContentProtobuf && c.mediaType != otlp.ContentJSON:
		return http.StatusUnsupportedMediaType,
			fmt.Errorf("%w: Content-Type is %.40q: want %s or %s", errMediaType, c.mediaType, otlp.ContentProtobuf, otlp.ContentJSON)
	}
	return http.StatusOK, nil
}

// readMessage reads length bytes of in, or all of it if length is negative.
func (s *otlpSource) readMessage(c otlpCall, in io.Reader, length int64, coding string, memory *lease) ([]byte, error) {
	if coding != "" && !canDecompress(coding) {
		return nil, fmt.Errorf("%w: the compression is %.40q: want gzip, zstd or none", errMediaType, coding)
	}
	message, _, err := s.readBody(c.w, in, length, coding != "", memory)
	return message, err
}

// readGRPC reads the one message of a unary call.
func (s *otlpSource) readGRPC(c otlpCall, memory *lease) ([]byte, error) {
	var prefix [otlp.GRPCPrefixSize]byte
	_, err := io.ReadFull(c.r.Body, prefix[:])
	if err != nil {
		return nil, fmt.Errorf("reading the gRPC message: %w", err)
	}
	coding := ""
	if isCompressed := prefix[0] != 0; isCompressed {
		coding = c.r.Header.Get("Grpc-Encoding")
		if coding == "" {
			return nil, errors.New("the gRPC message is compressed, and there is no grpc-encoding")
		}
	}
	in := &io.LimitedReader{R: c.r.Body, N: int64(binary.BigEndian.Uint32(prefix[1:]))}
	message, err := s.readMessage(c, in, in.N, coding, memory)
	if err != nil {
		return nil, err
	}
	extra, _ := c.r.Body.Read(prefix[:])
	if in.N > 0 || extra > 0 {
		return nil, errors.New("the gRPC request must contain exactly one complete message")
	}
	return message, nil
}

var grpcCodes = map[int]otlp.Code{
	http.StatusOK:                    otlp.OK,
	http.StatusBadRequest:            otlp.InvalidArgument,
	http.StatusUnauthorized:          otlp.Unauthenticated,
	http.StatusNotFound:              otlp.Unimplemented,
	http.StatusMethodNotAllowed:      otlp.Unimplemented,
	http.StatusRequestEntityTooLarge: otlp.ResourceExhausted,
	http.StatusUnsupportedMediaType:  otlp.Unimplemented,
	http.StatusServiceUnavailable:    otlp.Unavailable,
}

// respond ignores errors, which only mean that the sender has gone.
func (c otlpCall) respond(httpStatus int, message string) {
	code, known := grpcCodes[httpStatus]
	if !known {
		code = otlp.Unknown
	}
	status := otlp.Status{Code: code, Message: message, Retry: code == otlp.Unavailable, RetryDelay: otlpRetryDelay}
	if c.isGRPC() {
		c.respondGRPC(status)
		return
	}
	header := c.w.Header()
	if status.Retry {
		header.Set("Retry-After", strconv.Itoa(int(otlpRetryDelay.Seconds())))
	}
	if code == otlp.Unauthenticated {
		header["Www-Authenticate"] = []string{`Bearer realm="Millrace"`, `Basic realm="Millrace", charset="UTF-8"`}
	}
	contentType, body := otlp.ContentProtobuf, []byte(nil)
	switch isJSON := c.mediaType != otlp.ContentProtobuf; { // a person with curl can read JSON
	case isJSON && code == otlp.OK:
		contentType, body = otlp.ContentJSON, []byte("{}")
	case isJSON:
		contentType, body = otlp.ContentJSON, status.JSON()
	case code != otlp.OK:
		body = status.Protobuf()
	}
	header.Set("Content-Type", contentType)
	c.w.WriteHeader(httpStatus)
	_, _ = c.w.Write(body)
}

func (c otlpCall) respondGRPC(status otlp.Status) {
	header := c.w.Header()
	header.Set("Content-Type", otlp.ContentGRPC)
	header.Set("Grpc-Accept-Encoding", "gzip,zstd")
	header["Content-Length"] = nil // which gRPC does not use
	if status.Code != otlp.OK {
		status.SetGRPC(header, "")
		return
	}
	_, _ = c.w.Write(make([]byte, otlp.GRPCPrefixSize)) // an empty message
	status.SetGRPC(header, http.TrailerPrefix)
}
