package sink

import (
	"regexp"
	"strconv"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/httpsink"
)

var (
	clickHouseCode = regexp.MustCompile(`^Code: (\d+)[,.]`)
	// clickHouseRow matches what ClickHouse adds to an error in reading a row.
	clickHouseRow = regexp.MustCompile(`\(at row (\d+)\)|\(while read(?:ing)? the value of key `)
)

// clickHouseResult corrects the usual meaning of an error status if the server is ClickHouse,
// which responds 500 to many malformed rows, and 400 to a mistake in the query.
func clickHouseResult(r *httpsink.Response, usual httpsink.Result) httpsink.Result {
	code := clickHouseCode.FindSubmatch(r.Body)
	if code == nil {
		return usual
	}
	failed := func(summary, nextStep string) httpsink.Result {
		return httpsink.Result{Outcome: httpsink.Failed, Err: component.WithNextStep(component.WithSummary(usual.Err, summary), nextStep)}
	}
	switch string(code[1]) {
	case "62":
		return failed("ClickHouse cannot parse the query", "Correct the query in endpoint, such as ?query=INSERT%20INTO%20logs%20FORMAT%20JSONEachRow.")
	case "60", "81":
		return failed("ClickHouse has no such table", "Create the table, or correct its name in endpoint.")
	case "164", "497":
		return failed("ClickHouse does not let this user insert", httpsink.CheckCredentials)
	case "89":
		return failed("ClickHouse does not support this compression", "Set compression to gzip or none.")
	case "241": // out of memory, which may happen at any row
		return usual
	}
	// The message quotes the row, so its own words are the last.
	if rows := clickHouseRow.FindAllSubmatch(r.Body, -1); rows != nil {
		usual.Outcome = httpsink.Refused
		usual.BadPosition, _ = strconv.Atoi(string(rows[len(rows)-1][1])) // 0 if it names no row
		usual.Err = component.WithNextStep(component.WithSummary(usual.Err, "ClickHouse cannot read the rows"),
			"Check that the events match the table's columns, and the FORMAT in endpoint. The log has ClickHouse's response.")
	}
	return usual
}
