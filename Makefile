TARGETS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64
DIST ?= dist
DURATION ?= 30m

# Empty on an untagged commit, where Go's own pseudo-version serves.
VERSION := $(shell git describe --tags --exact-match --match 'v[0-9]*' --dirty=+dirty 2>/dev/null)
export VERSION_FLAG := -X example.com/millrace/agent/cli.release=$(VERSION)

.PHONY: build test soak dist

build:
	go build -ldflags='$(VERSION_FLAG)' -o millrace ./cmd/millrace

test:
	go test work

# The namespace lets the test mount small disks to fill, without being root.
# Needs weed, opensearch, java, javac and mvn.
soak:
	unshare --map-root-user --mount go test -tags soak -count=1 -timeout 0 -v ./test/soak -duration $(DURATION)

# Needs tar, zip, unzip, dpkg-deb and ca-certificates.
dist:
	deploy/build-dist "$(DIST)" $(TARGETS)
