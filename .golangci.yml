version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - errorlint
    - gochecknoinits
    - gocritic
    - gosec
    - misspell
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
  exclusions:
    presets:
      - std-error-handling
      - common-false-positives
    rules:
      # Tests and their tools use seeded randomness, subprocesses and scratch files on purpose.
      - path: (_test\.go$|^test/)
        linters: [gosec]
    paths:
      - node_modules
formatters:
  enable:
    - gofmt
    - goimports
