package flume

import (
	"context"
	"time"

	"example.com/millrace/agent/test/internal/jvm"
	"example.com/millrace/event"
)

// A Driver is a JVM that runs Flume's client SDK, one request at a time.
// What the SDK throws comes back as an [Exception].
type Driver struct{ *jvm.Process }

// StartDriver starts a JVM for clients. The caller must close it.
func (r *Release) StartDriver() (*Driver, error) {
	j, err := r.build.Start(nil, "Driver")
	if err != nil {
		return nil, err
	}
	return &Driver{j}, nil
}

// ReadProperties returns what java.util.Properties reads from a file of UTF-8.
func (d *Driver) ReadProperties(ctx context.Context, path string) (map[string]string, error) {
	var properties map[string]string
	err := d.Call(ctx, request{Op: "readProperties", Path: path}, &properties)
	return properties, err
}

// A Client is one of Flume's RpcClients.
type Client struct {
	driver *Driver
	id     int
}

// Connect returns the client that Flume's RpcClientFactory creates from properties.
func (d *Driver) Connect(ctx context.Context, properties map[string]string) (*Client, error) {
	c := &Client{driver: d}
	if err := d.Call(ctx, request{Op: "connect", Properties: properties}, &c.id); err != nil {
		return nil, err
	}
	return c, nil
}

// Append sends one event.
func (c *Client) Append(ctx context.Context, e event.Event) error {
	return c.driver.Call(ctx, request{Op: "append", Client: c.id, Events: toJSON([]event.Event{e})}, nil)
}

// AppendBatch sends events.
func (c *Client) AppendBatch(ctx context.Context, events []event.Event) error {
	return c.driver.Call(ctx, request{Op: "appendBatch", Client: c.id, Events: toJSON(events)}, nil)
}

// Close closes the client, and leaves its driver running.
func (c *Client) Close() error {
	return c.driver.Call(context.Background(), request{Op: "close", Client: c.id}, nil)
}

// A Load is a number of threads that each make one call after another.
type Load struct {
	Batch           int           `json:"batch"` // events in a call; 1 means append
	Callers         int           `json:"callers"`
	ClientPerCaller bool          `json:"clientPerCaller"` // otherwise all share one client
	Duration        time.Duration `json:"duration"`        // after which no call begins
	Pause           time.Duration `json:"pause"`           // after each call
	Slow            time.Duration `json:"slow"`            // longer calls are listed; 0 lists none
}

// A Report is the outcome of a [Load].
type Report struct {
	Events     int64 // acknowledged during the timed run
	Unmeasured int64 // acknowledged before that, to open the connections
	Errors     int64 // calls that failed
	LastError  string
	Elapsed    time.Duration
	CPU        time.Duration // of the whole process, during the timed run
	P50, P99   time.Duration // of the acknowledged calls
	SlowCalls  []SlowCall
}

// A SlowCall is a call that took longer than [Load.Slow].
type SlowCall struct {
	Caller int
	Start  time.Duration // since the load began
	Wait   time.Duration
}

// Run sends events, which must fill at least one batch, over and over.
func (d *Driver) Run(ctx context.Context, properties map[string]string, load Load, events []event.Event) (Report, error) {
	var report Report
	err := d.Call(ctx, request{Op: "load", Properties: properties, Load: &load, Events: toJSON(events)}, &report)
	return report, err
}
