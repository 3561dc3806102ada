TARGETS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64
DIST ?= dist
DURATION ?= 30m

.PHONY: build test soak dist

build:
	go build -o millrace ./cmd/millrace

test:
	go test ./...

# The namespace lets the test mount small disks to fill, without being root.
soak:
	unshare --map-root-user --mount go test -tags soak -count=1 -timeout 0 -v ./test/soak -duration $(DURATION)

# Needs tar, zip and dpkg-deb.
dist:
	deploy/build-dist "$(DIST)" $(TARGETS)
