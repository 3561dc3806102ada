//go:build soak && linux

package soak

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/millrace/agent/test/internal/broker"
	"example.com/millrace/agent/test/internal/seaweed"
	"example.com/millrace/agent/test/internal/storeproc"
)

// dataset names the directory in S3, the index and the topic.
const dataset = "soak"

// destinations are the real servers to which the second tier writes.
type destinations struct {
	s3     *seaweed.Store
	search *storeproc.Server
	kafka  *broker.Broker
}

// startDestinations starts them together, since each takes many seconds.
func startDestinations(t *testing.T) *destinations {
	t.Helper()
	var (
		d               destinations
		s3Err, kafkaErr error
		starting        sync.WaitGroup
	)
	defer starting.Wait()
	s3Dir, kafkaDir := t.TempDir(), t.TempDir()
	starting.Go(func() {
		if d.s3, s3Err = seaweed.Start(t.Context(), s3Dir); s3Err == nil {
			t.Cleanup(d.s3.Kill)
		}
	})
	starting.Go(func() {
		if d.kafka, kafkaErr = broker.Start(t.Context(), kafkaDir, broker.Options{}); kafkaErr == nil {
			t.Cleanup(d.kafka.Close)
			kafkaErr = d.kafka.CreateTopic(t.Context(), dataset, 3, nil)
		}
	})
	d.search = storeproc.StartOpenSearch(t)
	// Nothing searches the fields, and indexing them would take CPU from the agents.
	d.search.Call(http.MethodPut, "/"+dataset, `{"settings":{"number_of_replicas":0},"mappings":{"dynamic":false}}`)
	starting.Wait()
	require.NoError(t, errors.Join(s3Err, kafkaErr))
	return &d
}

// indexed returns how many documents OpenSearch has. Their ids keep duplicates out.
func (d *destinations) indexed() (int, error) {
	var response struct{ Count int }
	if _, err := d.search.Try(http.MethodPost, "/"+dataset+"/_refresh", ""); err != nil {
		return 0, err
	}
	err := d.query("/"+dataset+"/_count", "", &response)
	return response.Count, err
}

func (d *destinations) query(path, body string, response any) error {
	text, err := d.search.Try(http.MethodPost, path, body)
	if err != nil {
		return err
	}
	return json.Unmarshal([]byte(text), response)
}

func (d *destinations) readOpenSearch(_ context.Context, l *ledger) error {
	path, body := "/"+dataset+"/_search?scroll=5m", `{"size":5000,"sort":["_doc"]}`
	for {
		var page struct {
			ID   string `json:"_scroll_id"`
			Hits struct {
				Hits []struct {
					Source json.RawMessage `json:"_source"`
				}
			}
		}
		if err := d.query(path, body, &page); err != nil || len(page.Hits.Hits) == 0 {
			return err
		}
		for _, hit := range page.Hits.Hits {
			l.add(hit.Source)
		}
		path, body = "/_search/scroll", fmt.Sprintf(`{"scroll":"5m","scroll_id":%q}`, page.ID)
	}
}

func (d *destinations) readS3(ctx context.Context, l *ledger) error {
	objects, err := d.s3.List(ctx, dataset+"/")
	if err != nil {
		return err
	}
	for key := range objects {
		text, err := d.readObject(ctx, key)
		if err != nil {
			return fmt.Errorf("%s: %w", key, err)
		}
		for line := range bytes.Lines(text) {
			l.add(line)
		}
	}
	return nil
}

func (d *destinations) readObject(ctx context.Context, key string) ([]byte, error) {
	var packed bytes.Buffer
	if err := d.s3.CopyTo(ctx, &packed, key); err != nil {
		return nil, err
	}
	text, err := gzip.NewReader(&packed)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(text)
}

// readKafka streams the topic, which [broker.Broker.Read] would hold in memory.
func (d *destinations) readKafka(ctx context.Context, l *ledger) error {
	left, err := d.kafka.Count(ctx, dataset)
	if err != nil {
		return err
	}
	client, err := kgo.NewClient(kgo.SeedBrokers(d.kafka.Addr(broker.Plaintext)), kgo.ConsumeTopics(dataset))
	if err != nil {
		return err
	}
	defer client.Close()
	for left > 0 {
		ctx, cancel := context.WithTimeout(ctx, time.Minute)
		fetches := client.PollFetches(ctx)
		cancel()
		if err := fetches.Err(); err != nil {
			return err
		}
		for record := range fetches.RecordsAll() {
			l.add(record.Value)
			left--
		}
	}
	return nil
}
