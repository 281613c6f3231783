version: "2"
run:
  tests: true
  build-tags: [engine, testbed, compare, soak, suite, kubernetes, sqlserver, clickhouse, bigquery]
linters:
  default: standard
  enable: [errorlint, misspell, nolintlint, revive, unconvert, unparam, usetesting]
  settings:
    revive:
      rules:
        - name: exported
          arguments: [disableStutteringCheck]
        - name: package-comments
        - name: indent-error-flow
        - name: superfluous-else
        - name: error-return
        - name: receiver-naming
        - name: var-naming
          arguments: [[], [], [{ skipPackageNameChecks: true }]]
    nolintlint:
      require-explanation: true
      require-specific: true
    usetesting:
      context-background: false
      os-setenv: false
      os-mkdir-temp: false
  exclusions:
    presets: [std-error-handling]
    rules:
      # Its replacement is not in the oldest moby client that we support.
      - { linters: [govet, staticcheck], text: "client.WithResponseHook" }
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
formatters:
  enable: [gofmt]
