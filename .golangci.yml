version: "2"

run:
  build-tags: [browser, flood, install, interop, kubernetes, otlp, soak, stores]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - durationcheck
    - errname
    - errorlint
    - exhaustive
    - gocognit
    - gocritic
    - intrange
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - predeclared
    - revive
    - sloglint
    - testifylint
    - thelper
    - unconvert
    - unparam
    - usetesting
    - wastedassign
  settings:
    errcheck:
      exclude-functions:
        # Where one of these errors matters, the code checks it.
        - (io.Closer).Close
        - (net.Conn).Close
        - (net.Listener).Close
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    exhaustive:
      default-signifies-exhaustive: true
      # Each protobuf message has only a few of these.
      ignore-types: (otlp\.tag|protowire\.Type)$
    gocognit:
      min-complexity: 25
    testifylint:
      # require must not be called from other goroutines, which this cannot see.
      disable: [require-error]
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    generated: strict
    rules:
      - linters: [errcheck]
        source: defer \S+\.Close\(\)$
      # These names are the Java SDK's, which users know and search for.
      - linters: [revive, staticcheck]
        text: (RpcClient|RPCClient)

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [example.com/millrace]
  exclusions:
    generated: strict

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
