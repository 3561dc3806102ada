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

// A topicID tells a topic from an earlier one of the same name. It is zero before Kafka 2.8.
type topicID [16]byte

// MarshalText writes the id as Kafka's tools do.
func (id topicID) MarshalText() ([]byte, error) {
	return base64.RawURLEncoding.AppendEncode(nil, id[:]), nil
}

// UnmarshalText implements [encoding.TextUnmarshaler].
func (id *topicID) UnmarshalText(text []byte) error {
	decoded, err := base64.RawURLEncoding.AppendDecode(nil, text)
	if err != nil || len(decoded) != len(id) {
		return fmt.Errorf("%.40q is not a topic's id", text)
	}
	*id = topicID(decoded)
	return nil
}

// differs reports whether two ids are known to be of different topics. An upgrade of
// the brokers gives an id to a topic that had none.
func (id topicID) differs(other topicID) bool {
	return id != other && id != topicID{} && other != topicID{}
}

// A topicIdentity says which log a topic's offsets are in.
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

// replaces reports whether an offset with that metadata is of an earlier topic. One
// that a mirror has translated from another cluster is not.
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

// A topicsFile lists the partitions that are not new: those that were there when a
// subscription was first used, and those for which its group has had an offset since.
type topicsFile struct {
	Version      int                   `json:"version"`
	Cluster      string                `json:"cluster"`
	Group        string                `json:"group"`
	Subscription string                `json:"subscription"`
	Topics       map[string]topicState `json:"topics"`
}

// A catalog is what a reader knows of its topics. It is safe for concurrent use.
type catalog struct {
	log    *slog.Logger
	health *component.Health
	path   string // of the topicsFile, if one is kept

	mu      sync.Mutex
	cluster string
	present map[string]topicState
	removed []string   // since the last update
	old     topicsFile // its Topics are nil until the cluster has answered
	unsaved bool
}

func newCatalog(sub *subscription, setup *component.Setup) *catalog {
	c := &catalog{log: setup.Log, health: setup.Health, old: topicsFile{Version: topicsFileVersion, Group: sub.group, Subscription: sub.String()}}
	// Only "latest" treats a new partition unlike an old one.
	if sub.reset == latest && setup.StateDir != "" {
		c.path = filepath.Join(setup.StateDir, topicsFileName)
	}
	return c
}

// inherit makes c notice the deletion of a topic that previous has seen.
func (c *catalog) inherit(previous *catalog, covered func(topic string) bool) {
	c.cluster, c.present = previous.snapshot()
	maps.DeleteFunc(c.present, func(name string, _ topicState) bool { return !covered(name) })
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

// isNew reports whether all of a partition's records came after the subscription's first use.
func (c *catalog) isNew(id partitionID) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return id.number >= c.oldPartitions(id.topic)
}

func (c *catalog) oldPartitions(topic string) int32 {
	if old := c.old.Topics[topic]; !old.ID.differs(c.present[topic].ID) {
		return old.Partitions
	}
	return 0
}

// remove reports whether the topic was present.
func (c *catalog) remove(topic string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, ok := c.present[topic]
	delete(c.present, topic)
	delete(c.old.Topics, topic)
	c.removed, c.unsaved = append(c.removed, topic), true
	return ok
}

// update takes in the cluster's response, and returns the topics removed since the last.
func (c *catalog) update(cluster string, present map[string]topicState) (removed []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.cluster, c.present = cluster, maps.Clone(present)
	if c.old.Topics == nil || c.old.Cluster != cluster {
		c.old.Cluster = cluster
		c.old.Topics = c.load()
	}
	if c.old.Topics == nil {
		c.old.Topics, c.unsaved = maps.Clone(present), true
	}
	c.save()
	removed, c.removed = c.removed, nil
	return removed
}

// noteOffsets makes those partitions old for which the group has an offset.
func (c *catalog) noteOffsets(hasOffset func(partitionID) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for name, now := range c.present {
		n := c.oldPartitions(name)
		for n < now.Partitions && hasOffset(partitionID{name, n}) {
			n++
			c.old.Topics[name], c.unsaved = topicState{ID: now.ID, Partitions: n}, true
		}
	}
	c.save()
}

// load returns nil unless the file is about the same subscription.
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
		err = fmt.Errorf("it has version %d", saved.Version)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		c.log.Warn("the list of known topics cannot be read, and is made anew", "file", c.path, "error", err)
	}
	if err != nil || saved.Cluster != c.old.Cluster || saved.Group != c.old.Group || saved.Subscription != c.old.Subscription {
		return nil
	}
	return saved.Topics
}

// save is tried again at the next update if it fails.
func (c *catalog) save() {
	if c.path == "" || !c.unsaved {
		return
	}
	text, err := json.Marshal(c.old)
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
