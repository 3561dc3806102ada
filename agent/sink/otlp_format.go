package sink

import (
	"cmp"
	"errors"
	"regexp"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/httpsink"
	"example.com/millrace/agent/internal/otlp"
	"example.com/millrace/event"
)

const lossRejectedByServer = "rejected_by_server"

func (s *otlpSink) Encode(dst []byte, events []event.Event, _ func(int, error)) []byte {
	if s.protocol == otlpJSON {
		return s.encoder.AppendJSON(dst, events)
	}
	return s.encoder.Append(dst, events)
}

// Interpret departs from the specification, which tells a client to drop its records after
// any error that is not retryable. Here only an error that blames the records refuses them.
// After any other they wait in the channel, so that a wrong token or a server's fault loses nothing.
func (s *otlpSink) Interpret(r *httpsink.Response) httpsink.Result {
	if s.protocol == otlpGRPC {
		return s.interpretGRPC(r)
	}
	mediaType := otlp.MediaType(r.Header)
	switch {
	case !r.IsSuccess():
		result := r.Result()
		if status, err := otlp.ParseStatus(r.Body, mediaType); err == nil && status.Message != "" {
			result.Err, result.Pause = r.StatusError(status.Message), status.RetryDelay
		}
		return result
	case mediaType == "text/html": // a login page, or the backend's user interface
		return httpsink.Result{Outcome: httpsink.Failed, Err: r.Error("with a web page, not OTLP", "")}
	case mediaType == otlp.ContentGRPC:
		return httpsink.Result{Outcome: httpsink.Failed, Err: r.Error("as a gRPC server: set protocol = grpc", "")}
	}
	return s.accepted(r)
}

// sizeLimits matches what gRPC's libraries for Go, Java, C++ and Rust, and the otlp source,
// say about a message that is too large. Servers use the same codes for quotas, which are
// no fault of an event.
var sizeLimits = regexp.MustCompile(`larger than max|exceeds maximum size|message length too large|request is too large`)

func (s *otlpSink) interpretGRPC(r *httpsink.Response) httpsink.Result {
	status, found := otlp.GRPCStatus(r.Trailer)
	if !found {
		status, found = otlp.GRPCStatus(r.Header)
	}
	switch {
	case !found && !r.IsSuccess(): // from a proxy, or a server that does not speak gRPC
		result := r.Result()
		if result.Outcome == httpsink.Refused {
			result.Outcome = httpsink.Failed
		}
		return result
	case !found:
		return httpsink.Result{Outcome: httpsink.Failed, Err: errors.Join(r.Error("with no gRPC status", ""), r.BodyErr)}
	case status.Code == otlp.OK:
		return s.accepted(r)
	}

	result := httpsink.Result{Outcome: httpsink.Failed, Pause: status.RetryDelay}
	nextStep := httpsink.CheckServer
	switch status.Code {
	case otlp.InvalidArgument:
		result.Outcome, nextStep = httpsink.Refused, httpsink.CheckSettings
	case otlp.ResourceExhausted, otlp.OutOfRange:
		if !status.Retry && sizeLimits.MatchString(status.Message) {
			result.Outcome = httpsink.TooLarge
		}
	case otlp.Unauthenticated, otlp.PermissionDenied:
		nextStep = httpsink.CheckCredentials
	case otlp.Unimplemented:
		nextStep = httpsink.CheckSettings
	default:
	}
	result.Err = component.WithNextStep(r.Error("gRPC "+status.Code.String(), status.Message), nextStep)
	return result
}

// accepted acts on a partial success, which must not be sent again and does not say which
// records were rejected.
func (s *otlpSink) accepted(r *httpsink.Response) httpsink.Result {
	result := httpsink.Result{Outcome: httpsink.Accepted}
	body, mediaType := r.Body, otlp.MediaType(r.Header)
	var grpcErr error
	switch {
	case s.protocol == otlpGRPC:
		body, grpcErr = otlp.GRPCMessage(r.Header, body)
		mediaType = otlp.ContentProtobuf
	case mediaType != otlp.ContentProtobuf && mediaType != otlp.ContentJSON:
		return result // some servers say only "OK"
	}
	rejected, message, err := otlp.ParseResponse(body, mediaType)
	err = cmp.Or(grpcErr, r.BodyErr, err)
	switch {
	case err != nil: // the status is trusted, since sending the records again would repeat them without end
		s.log.Warn("the server reported success, but its response is not valid OTLP", "error", err)
	case rejected >= int64(r.Events) && r.Events > 0:
		reason := r.Error("that it rejected the records", message)
		for i := range r.Events {
			result.Items = append(result.Items, httpsink.Item{Index: i, Outcome: httpsink.Refused, Err: reason})
		}
	case rejected > 0:
		s.health.ReportLoss(component.Loss{
			Reason: lossRejectedByServer, Events: min(rejected, int64(r.Events)),
			NextStep: "The log has the server's reason. With batchSize = 1, a rejected event becomes a dead letter.",
		}, "the server rejected some records of a request, and did not say which", "reason", r.Quote(message))
	case message != "":
		s.log.Warn("the server accepted the records with a warning", "warning", r.Quote(message))
	}
	return result
}
