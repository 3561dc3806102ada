package otlp

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"example.com/millrace/agent/internal/jsonscan"
)

// Where requests go, and their content types.
const (
	HTTPPath = "/v1/logs"
	GRPCPath = "/opentelemetry.proto.collector.logs.v1.LogsService/Export"

	ContentProtobuf = "application/x-protobuf"
	ContentJSON     = "application/json"
	ContentGRPC     = "application/grpc"

	// GRPCPrefixSize is the size of the compression flag and the length before a message.
	GRPCPrefixSize = 5
)

const (
	grpcStatus  = "Grpc-Status"
	grpcMessage = "Grpc-Message"
	grpcDetails = "Grpc-Status-Details-Bin"

	retryInfoType = "type.googleapis.com/google.rpc.RetryInfo"
	// maxRetryDelay keeps one wrong response from stopping a flow for days.
	maxRetryDelay = 10 * time.Minute

	maxResponseSize = 4 << 20 // as the specification recommends
	maxZstdWindow   = 8 << 20
)

// MediaType returns the Content-Type in header, in lower case and without parameters.
func MediaType(header http.Header) string {
	mediaType, _, _ := strings.Cut(header.Get("Content-Type"), ";")
	return strings.ToLower(strings.TrimSpace(mediaType))
}

// A Code is a status code of gRPC.
type Code int

// The codes that the source sends or the sink tells apart.
const (
	OK                Code = 0
	Unknown           Code = 2
	InvalidArgument   Code = 3
	PermissionDenied  Code = 7
	ResourceExhausted Code = 8
	OutOfRange        Code = 11
	Unimplemented     Code = 12
	Unavailable       Code = 14
	Unauthenticated   Code = 16
)

var codeNames = [...]string{
	"OK", "CANCELLED", "UNKNOWN", "INVALID_ARGUMENT", "DEADLINE_EXCEEDED", "NOT_FOUND", "ALREADY_EXISTS",
	"PERMISSION_DENIED", "RESOURCE_EXHAUSTED", "FAILED_PRECONDITION", "ABORTED", "OUT_OF_RANGE", "UNIMPLEMENTED",
	"INTERNAL", "UNAVAILABLE", "DATA_LOSS", "UNAUTHENTICATED",
}

func (c Code) String() string {
	if c < 0 || int(c) >= len(codeNames) {
		c = Unknown
	}
	return codeNames[c]
}

// A Status is the outcome of a request: a google.rpc.Status.
type Status struct {
	Code    Code
	Message string
	// Retry says that there is a RetryInfo, which asks for a pause of RetryDelay.
	Retry      bool
	RetryDelay time.Duration
}

// Protobuf returns s as the body of an HTTP response.
func (s Status) Protobuf() []byte {
	var w writer
	w.numberIfSet(statusCode, uint64(s.Code))
	w.text(statusMessage, jsonscan.ValidUTF8(s.Message))
	if s.Retry {
		detail := w.begin(statusDetails)
		w.text(anyType, retryInfoType)
		info := w.begin(anyContent)
		delay := w.begin(retryDelay)
		w.numberIfSet(durationSeconds, uint64(s.RetryDelay/time.Second))
		w.numberIfSet(durationNanos, uint64(s.RetryDelay%time.Second))
		w.end(delay)
		w.end(info)
		w.end(detail)
	}
	return w.buf
}

// JSON is like [Status.Protobuf], and has only the code and the message.
func (s Status) JSON() []byte { return new(parser).appendJSON(nil, s.Protobuf(), statusSchema) }

// SetGRPC puts s in header, with prefix before each name.
func (s Status) SetGRPC(header http.Header, prefix string) {
	header.Set(prefix+grpcStatus, strconv.Itoa(int(s.Code)))
	if s.Message != "" {
		header.Set(prefix+grpcMessage, url.PathEscape(s.Message))
	}
	if s.Retry {
		header.Set(prefix+grpcDetails, base64.RawStdEncoding.EncodeToString(s.Protobuf()))
	}
}

// GRPCStatus returns the status in a response's trailers or headers, if there is one.
func GRPCStatus(header http.Header) (s Status, found bool) {
	code, err := strconv.Atoi(header.Get(grpcStatus))
	if err != nil {
		return Status{}, false
	}
	if details, err := appendDecoded(nil, []byte(header.Get(grpcDetails)), asBase64); err == nil {
		s, _ = ParseStatus(details, ContentProtobuf) // the details are optional
	}
	s.Code, s.Message = Code(code), header.Get(grpcMessage)
	if message, err := url.PathUnescape(s.Message); err == nil {
		s.Message = message
	}
	return s, true
}

// GRPCMessage returns the message in the body of a response. Go's servers compress it as the
// request was, whatever the client says that it accepts.
func GRPCMessage(header http.Header, body []byte) ([]byte, error) {
	if len(body) < GRPCPrefixSize {
		return nil, io.ErrUnexpectedEOF
	}
	message := body[GRPCPrefixSize:]
	if isCompressed := body[0] != 0; !isCompressed {
		return message, nil
	}
	var in io.Reader
	var err error
	switch coding := header.Get("Grpc-Encoding"); coding {
	case "gzip":
		in, err = gzip.NewReader(bytes.NewReader(message))
	case "zstd":
		in, err = zstd.NewReader(bytes.NewReader(message), zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
	default:
		err = fmt.Errorf("unsupported compression %.40q", coding)
	}
	if err != nil {
		return nil, err
	}
	return io.ReadAll(http.MaxBytesReader(nil, io.NopCloser(in), maxResponseSize))
}

// ParseStatus reads the body of an HTTP error response.
func ParseStatus(body []byte, mediaType string) (Status, error) {
	message, err := asProtobuf(body, mediaType, statusSchema)
	p := parser{err}
	s := Status{Code: Code(int32(p.last(message, statusCode).number)), Message: string(p.last(message, statusMessage).bytes)}
	for detail := range p.fields(message) {
		if detail.tag == statusDetails && string(p.last(detail.bytes, anyType).bytes) == retryInfoType {
			delay := p.last(p.last(detail.bytes, anyContent).bytes, retryDelay).bytes
			seconds := min(max(int64(p.last(delay, durationSeconds).number), 0), int64(maxRetryDelay/time.Second))
			nanos := max(int32(p.last(delay, durationNanos).number), 0)
			s.Retry, s.RetryDelay = true, time.Duration(seconds)*time.Second+time.Duration(nanos)
		}
	}
	return s, p.err
}

// ParseResponse reads the partial success in an ExportLogsServiceResponse. With no records
// rejected, a reason is a warning.
func ParseResponse(body []byte, mediaType string) (rejected int64, reason string, err error) {
	message, err := asProtobuf(body, mediaType, responseSchema)
	p := parser{err}
	partial := p.last(message, responsePartial).bytes
	return int64(p.last(partial, partialRejected).number), string(p.last(partial, partialMessage).bytes), p.err
}

func asProtobuf(body []byte, mediaType string, s schema) ([]byte, error) {
	switch {
	case mediaType == ContentProtobuf, len(body) == 0:
		return body, nil
	case mediaType == ContentJSON:
		return fromJSON(nil, bytes.ToValidUTF8(body, nil), s) // which is a copy
	}
	return nil, fmt.Errorf("unsupported content type %.40q", mediaType)
}
