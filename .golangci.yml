version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - exhaustive
    - gochecksumtype
    - gocognit
    - gocritic
    - misspell
    - modernize
    - nilnesserr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
  settings:
    exhaustive:
      # A switch on a BlockType names every kind, even if it has a default, so that a
      # new kind can't pass for text.
      default-signifies-exhaustive: false
      only-types:
        - troupe/messages.BlockType
    gochecksumtype:
      # A switch on an event's data names every event, or has a default for the rest.
      default-signifies-exhaustive: true
    gocognit:
      min-complexity: 30
  exclusions:
    presets:
      - std-error-handling
    rules:
      # Tests and examples pick out the few events that they look for.
      - path: (_test\.go$|^tests/|^examples/)
        linters:
          - gochecksumtype
formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - troupe
