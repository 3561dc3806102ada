package kafka

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"example.com/millrace/agent/component"
	"example.com/millrace/internal/filesys"
)

// A topicID distinguishes a topic from a deleted one of the same name. It is zero before
// Kafka 2.8.
type topicID [16]byte

// MarshalText formats the ID as Kafka's tools do.
func (id topicID) MarshalText() ([]byte, error) {
	return base64.RawURLEncoding.AppendEncode(nil, id[:]), nil
}

// UnmarshalText implements [encoding.TextUnmarshaler].
func (id *topicID) UnmarshalText(text []byte) error {
	decoded, err := base64.RawURLEncoding.AppendDecode(nil, text)
	if err != nil || len(decoded) != len(id) {
		return fmt.Errorf("%.40q is not a valid topic ID", text)
	}
	*id = topicID(decoded)
	return nil
}

// differs reports whether both IDs are set and are not equal. A zero ID matches any other,
// because upgrading the brokers gives IDs to existing topics.
func (id topicID) differs(other topicID) bool {
	return id != other && id != topicID{} && other != topicID{}
}

// A topicIdentity identifies the log that an offset refers to.
type topicIdentity struct {
	cluster string
	id      topicID
}

func (t topicIdentity) hasID() bool { return t.id != topicID{} }

func (t topicIdentity) metadataPrefix() string { return "millrace/1 cluster=" + t.cluster + " topic=" }

// String returns the metadata that is committed with each offset.
func (t topicIdentity) String() string {
	id, _ := t.id.MarshalText() // it never fails
	return t.metadataPrefix() + string(id)
}

// replaces reports whether an offset with this metadata belongs to a deleted topic of the
// same name. An offset that a mirror translated from another cluster is still valid.
func (t topicIdentity) replaces(metadata string) bool {
	var id topicID
	text, ours := strings.CutPrefix(metadata, t.metadataPrefix())
	return ours && id.UnmarshalText([]byte(text)) == nil && id.differs(t.id)
}

type topicState struct {
	ID         topicID `json:"id"`
	Partitions int32   `json:"partitions"`
}

const (
	topicsFileName    = "kafka-topics.json"
	topicsFileVersion = 1
)

// A topicsFile lists the known partitions: those that existed when the subscription was
// first used, and those for which the group has committed an offset since. Any other
// partition is new.
type topicsFile struct {
	Version      int                   `json:"version"`
	Cluster      string                `json:"cluster"`
	Group        string                `json:"group"`
	Subscription string                `json:"subscription"`
	Topics       map[string]topicState `json:"topics"`
}

// A catalog tracks which of a reader's topics exist, and which partitions are new. It is
// safe for concurrent use.
type catalog struct {
	log    *slog.Logger
	health *component.Health
	path   string // of the topicsFile, or empty if none is saved

	mu      sync.Mutex
	cluster string
	present map[string]topicState
	removed []string   // since the last update
	known   topicsFile // Topics is nil until the first update
	unsaved bool
}

func newCatalog(sub *subscription, setup *component.Setup) *catalog {
	c := &catalog{log: setup.Log, health: setup.Health, known: topicsFile{Version: topicsFileVersion, Group: sub.group, Subscription: sub.String()}}
	// Only "latest" starts new and known partitions at different offsets.
	if sub.reset == latest && setup.StateDir != "" {
		c.path = filepath.Join(setup.StateDir, topicsFileName)
	}
	return c
}

// inherit copies the topics that previous has seen, so that c detects a deletion during a
// reload.
func (c *catalog) inherit(previous *catalog, includes func(topic string) bool) {
	c.cluster, c.present = previous.snapshot()
	maps.DeleteFunc(c.present, func(name string, _ topicState) bool { return !includes(name) })
}

// snapshot returns the cluster's ID and its topics, as of the last update.
func (c *catalog) snapshot() (cluster string, topics map[string]topicState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.cluster, maps.Clone(c.present)
}

func (c *catalog) identity(topic string) topicIdentity {
	c.mu.Lock()
	defer c.mu.Unlock()
	return topicIdentity{c.cluster, c.present[topic].ID}
}

// isNew reports whether the partition was created after the subscription was first used.
func (c *catalog) isNew(id partitionID) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return id.number >= c.knownPartitions(id.topic)
}

func (c *catalog) knownPartitions(topic string) int32 {
	if known := c.known.Topics[topic]; !known.ID.differs(c.present[topic].ID) {
		return known.Partitions
	}
	return 0
}

// remove records that a topic was deleted, and reports whether it was present.
func (c *catalog) remove(topic string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, ok := c.present[topic]
	delete(c.present, topic)
	delete(c.known.Topics, topic)
	c.removed, c.unsaved = append(c.removed, topic), true
	return ok
}

// update records the topics that exist now, and returns those removed since the last update.
func (c *catalog) update(cluster string, present map[string]topicState) (removed []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.cluster, c.present = cluster, maps.Clone(present)
	if c.known.Topics == nil || c.known.Cluster != cluster {
		c.known.Cluster = cluster
		c.known.Topics = c.load()
	}
	if c.known.Topics == nil {
		c.known.Topics, c.unsaved = maps.Clone(present), true
	}
	c.save()
	removed, c.removed = c.removed, nil
	return removed
}

// recordOffsets marks as known the partitions for which the group has an offset.
func (c *catalog) recordOffsets(hasOffset func(partitionID) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for name, now := range c.present {
		n := c.knownPartitions(name)
		for n < now.Partitions && hasOffset(partitionID{name, n}) {
			n++
			c.known.Topics[name], c.unsaved = topicState{ID: now.ID, Partitions: n}, true
		}
	}
	c.save()
}

// load returns the saved topics, or nil if there are none for this cluster, group and
// subscription.
func (c *catalog) load() map[string]topicState {
	if c.path == "" {
		return nil
	}
	var saved topicsFile
	text, err := os.ReadFile(c.path)
	if err == nil {
		err = json.Unmarshal(text, &saved)
	}
	if err == nil && saved.Version != topicsFileVersion {
		err = fmt.Errorf("unsupported version %d", saved.Version)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		c.log.Warn("cannot read the list of known topics; creating a new one", "file", c.path, "error", err)
	}
	if err != nil || saved.Cluster != c.known.Cluster || saved.Group != c.known.Group || saved.Subscription != c.known.Subscription {
		return nil
	}
	return saved.Topics
}

// save writes the file if it is out of date. After a failure, the next update retries.
func (c *catalog) save() {
	if c.path == "" || !c.unsaved {
		return
	}
	text, err := json.Marshal(c.known)
	if err == nil {
		err = filesys.MakeDir(filepath.Dir(c.path))
	}
	if err == nil {
		err = filesys.Replace(c.path, c.path+".tmp", append(text, '\n'), 0o600)
	}
	c.unsaved = err != nil
	if err != nil {
		c.health.Raise(component.Condition{Kind: conditionTopicsFile, Err: err})
	} else {
		c.health.Clear(conditionTopicsFile)
	}
}
