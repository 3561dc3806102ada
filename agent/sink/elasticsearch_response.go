package sink

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/httpsink"
	"example.com/millrace/agent/internal/jsonscan"
)

type bulkItem struct {
	Status int
	Error  *bulkError
}

type bulkError struct {
	Type, Reason string
	CausedBy     *bulkError `json:"caused_by"`
}

func (e *bulkError) String() string {
	if e == nil {
		return ""
	}
	return strings.TrimSuffix(e.Type+": "+e.Reason+": "+e.CausedBy.String(), ": ")
}

// errorsMember returns the text of the member "errors" of a JSON object, without reading
// further. It returns "" if there is none.
func errorsMember(body []byte) string {
	const name = "errors"
	if !bytes.Contains(body, []byte(name)) {
		return ""
	}
	for _, common := range []string{"false", "true"} {
		if bytes.HasPrefix(body, []byte(`{"errors":`+common)) {
			return common
		}
	}
	scanner := jsonscan.Lenient(bytes.Clone(body)) // it overwrites the text
	for member := range scanner.Members("an object") {
		if string(member) == name {
			return string(scanner.Scalar("true or false"))
		}
		scanner.Skip()
	}
	return ""
}

// readBulkItems returns the outcome of each action that a response reports as failed, and the
// number of all its actions. It fails if the response does not say which failed. If duplicates is
// not nil, a conflict is counted there and is no failure.
func readBulkItems(r *httpsink.Response, duplicates *atomic.Int64) (failed []httpsink.Item, actions int, err error) {
	const unreadable = `"errors": true, with items that cannot be read`
	var response struct{ Items []map[string]bulkItem } // each has one member, named after the action
	if err := cmp.Or(r.BodyErr, json.Unmarshal(r.Body, &response)); err != nil {
		return nil, 0, r.Error(unreadable, err.Error())
	}
	stored := 0
	for i, member := range response.Items {
		if len(member) != 1 {
			return nil, 0, r.Error(unreadable, string(r.Body))
		}
		for _, item := range member {
			switch {
			case item.Status/100 == 2 && item.Error == nil:
				stored++
			case item.Status == http.StatusConflict && duplicates != nil:
				duplicates.Add(1)
			default:
				failed = append(failed, httpsink.Item{Index: i, Outcome: item.outcome(), Err: item.err(r)})
			}
		}
	}
	if stored == len(response.Items) {
		return nil, 0, r.Error(`"errors": true`, string(r.Body))
	}
	return failed, len(response.Items), nil
}

// aboutIndex matches the errors with status 400 that every document for an index would get.
var aboutIndex = regexp.MustCompile(`^(index_closed_exception|validation_exception):|` +
	`^illegal_argument_exception: (no write index is defined|pipeline with id \[.*\] does not exist)`)

func (i bulkItem) outcome() httpsink.Outcome {
	message := i.Error.String()
	switch {
	case aboutIndex.MatchString(message):
		return httpsink.Failed
	case i.Status == http.StatusBadRequest, i.Status == http.StatusConflict, i.Status == http.StatusRequestEntityTooLarge,
		strings.HasPrefix(message, "fail_processor_exception:"): // an ingest pipeline's refusal, with status 500
		return httpsink.Refused
	case i.Status == http.StatusTooManyRequests, i.Status >= http.StatusInternalServerError:
		return httpsink.Busy
	}
	return httpsink.Failed
}

var errorType = regexp.MustCompile(`^[a-z_]{1,64}$`)

func (i bulkItem) err(r *httpsink.Response) error {
	summary := fmt.Sprintf("status %d for a document", i.Status)
	err := r.Error(summary, i.Error.String())
	if i.Error != nil && errorType.MatchString(i.Error.Type) {
		err = component.WithSummary(err, summary+": "+i.Error.Type)
	}
	nextStep := httpsink.NextStep(i.Status)
	switch {
	case i.Error != nil && i.Error.Type == "cluster_block_exception":
		nextStep = "Remove the block from the index or the cluster. A full disk sets one."
	case i.Status == http.StatusNotFound:
		nextStep = "Create the index, allow the server to create it, or correct its name."
	case i.Status == http.StatusBadRequest:
		nextStep = "Check the index's name, state and mapping against the server's reason, which is in the log."
	}
	return component.WithNextStep(err, nextStep)
}

// bulkResultOfBodies is for an http sink that posts to the bulk API, whose events must each
// hold their own actions.
func bulkResultOfBodies(r *httpsink.Response) httpsink.Result {
	failed, actions, err := readBulkItems(r, nil)
	switch {
	case err != nil:
		return httpsink.Result{Outcome: httpsink.Failed, Err: err}
	case r.Events == 1:
		for _, f := range failed {
			if f.Outcome != httpsink.Refused {
				return httpsink.Result{Outcome: httpsink.Failed, Err: f.Err}
			}
		}
		return httpsink.Result{Outcome: httpsink.Refused, Err: failed[0].Err}
	case actions != r.Events:
		return httpsink.Result{Outcome: httpsink.Failed, Err: component.WithNextStep(failed[0].Err, "Use the elasticsearch sink, which knows the event of each document.")}
	}
	return httpsink.Result{Outcome: httpsink.Accepted, Items: failed}
}
