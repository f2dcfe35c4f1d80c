version: "2"

run:
  build-tags: [e2e, spellings]

linters:
  default: standard
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - dupl
    - durationcheck
    - errname
    - errorlint
    - exptostd
    - forcetypeassert
    - gocheckcompilerdirectives
    - gocritic
    - gosec
    - intrange
    - makezero
    - mirror
    - misspell
    - modernize
    - nilnesserr
    - nolintlint
    - nosprintfhostport
    - predeclared
    - promlinter
    - reassign
    - revive
    - sloglint
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    depguard:
      rules:
        # An app that embeds the enforcer should not have to link a Kubernetes client or gRPC.
        library:
          files:
            - "**/api/v1alpha1/*.go"
            - "**/enforcer/*.go"
            - "**/enforcer/{internal,store,frontend,jwks}/**"
            - "**/internal/{algorithm,ruleset,store,frontend/translate}/**"
            - "!$test"
          deny:
            - {pkg: k8s.io/client-go, desc: clients belong in controllers and enforcer/feed}
            - {pkg: sigs.k8s.io/controller-runtime, desc: clients belong in controllers and enforcer/feed}
            - {pkg: google.golang.org/grpc, desc: protocols belong in internal/frontend}

        # Imports run one way. Each layer below may import only the packages of Weir that it lists.
        leaves:
          list-mode: lax
          files: ["**/api/v1alpha1/*.go", "**/internal/{body,chrono,hold}/*.go", "!$test"]
          deny: [{pkg: github.com/weir-dev/weir, desc: imports run one way}]
        algorithm:
          list-mode: lax
          files: ["**/internal/{algorithm,keyspace}/*.go", "!$test"]
          deny: [{pkg: github.com/weir-dev/weir, desc: imports run one way}]
          allow:
            - github.com/weir-dev/weir/api/v1alpha1
            - github.com/weir-dev/weir/internal/chrono
        ruleset:
          list-mode: lax
          files: ["**/internal/ruleset/*.go", "!$test"]
          deny: [{pkg: github.com/weir-dev/weir, desc: imports run one way}]
          allow:
            - github.com/weir-dev/weir/api/v1alpha1
            - github.com/weir-dev/weir/internal/chrono
            - github.com/weir-dev/weir/internal/algorithm
        stores:
          list-mode: lax
          files: ["**/internal/store/*.go", "**/internal/store/memstore/*.go", "**/enforcer/store/**", "**/enforcer/internal/{peers,sketch}/*.go", "!$test"]
          deny: [{pkg: github.com/weir-dev/weir, desc: imports run one way}]
          allow:
            - github.com/weir-dev/weir/internal/chrono
            - github.com/weir-dev/weir/internal/hold
            - github.com/weir-dev/weir/internal/algorithm
            - github.com/weir-dev/weir/internal/keyspace
            - github.com/weir-dev/weir/internal/store
        plan:
          list-mode: lax
          files: ["**/enforcer/internal/plan/*.go", "!$test"]
          deny: [{pkg: github.com/weir-dev/weir, desc: imports run one way}]
          allow:
            - github.com/weir-dev/weir/api/v1alpha1
            - github.com/weir-dev/weir/internal/chrono
            - github.com/weir-dev/weir/internal/algorithm
            - github.com/weir-dev/weir/internal/keyspace
            - github.com/weir-dev/weir/internal/ruleset
            - github.com/weir-dev/weir/internal/body
            - github.com/weir-dev/weir/internal/llm
        meter:
          list-mode: lax
          files: ["**/enforcer/internal/{receipt,meter}/*.go", "!$test"]
          deny: [{pkg: github.com/weir-dev/weir, desc: imports run one way}]
          allow:
            - github.com/weir-dev/weir/api/v1alpha1
            - github.com/weir-dev/weir/internal/chrono
            - github.com/weir-dev/weir/internal/hold
            - github.com/weir-dev/weir/internal/algorithm
            - github.com/weir-dev/weir/internal/keyspace
            - github.com/weir-dev/weir/internal/ruleset
            - github.com/weir-dev/weir/internal/store
            - github.com/weir-dev/weir/enforcer/internal/plan
            - github.com/weir-dev/weir/enforcer/internal/receipt
        observe:
          list-mode: lax
          files: ["**/enforcer/internal/observe/*.go", "!$test"]
          deny: [{pkg: github.com/weir-dev/weir, desc: imports run one way}]
          allow:
            - github.com/weir-dev/weir/api/v1alpha1
            - github.com/weir-dev/weir/internal/keyspace
            - github.com/weir-dev/weir/internal/store
            - github.com/weir-dev/weir/enforcer/internal/plan
            - github.com/weir-dev/weir/enforcer/internal/meter
            - github.com/weir-dev/weir/enforcer/internal/sketch
        enforcer:
          list-mode: lax
          files: ["**/enforcer/*.go", "!$test"]
          deny: [{pkg: github.com/weir-dev/weir, desc: imports run one way}]
          allow:
            - github.com/weir-dev/weir/api/v1alpha1
            - github.com/weir-dev/weir/internal/chrono
            - github.com/weir-dev/weir/internal/hold
            - github.com/weir-dev/weir/internal/keyspace
            - github.com/weir-dev/weir/internal/ruleset
            - github.com/weir-dev/weir/internal/store
            - github.com/weir-dev/weir/enforcer/internal
        controller:
          list-mode: lax
          files: ["**/controllers/*.go", "!$test"]
          deny: [{pkg: github.com/weir-dev/weir, desc: imports run one way}]
          allow:
            - github.com/weir-dev/weir/api/v1alpha1
            - github.com/weir-dev/weir/internal/ruleset
            - github.com/weir-dev/weir/internal/handoff
            - github.com/weir-dev/weir/internal/gatewayapi
    gosec:
      excludes:
        - G104 # errcheck does this.
        - G115 # It flags every conversion between integer types.
        - G304 # Reading the file that a flag names is the job.
        - G404 # math/rand serves jitter and tests.
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]
    rules:
      - path: (_test\.go$|^internal/testenv/|^hack/)
        linters: [gosec, forcetypeassert]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/weir-dev/weir]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
