version: "2"

run:
  timeout: 15m

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - asasalint
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocheckcompilerdirectives
    - gocritic
    - intrange
    - makezero
    - misspell
    - nilnesserr
    - nolintlint
    - reassign
    - revive
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    errcheck:
      exclude-functions:
        - (net.Conn).SetDeadline
        - (net.Conn).SetReadDeadline
        - (net.Conn).SetWriteDeadline
    gocritic:
      disabled-checks: [ifElseChain]
    misspell:
      mode: restricted # comments only: the protocol's texts are not ours to correct
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: context-keys-type
        - name: dot-imports
        - name: error-return
        - name: errorf
        - name: increment-decrement
        - name: indent-error-flow
        - name: package-comments
        - name: range
        - name: receiver-naming
        - name: superfluous-else
        - name: unreachable-code
        - name: var-declaration
    # The import rules of docs/architecture.md. Inside broker/ each layer is denied the layers above it:
    #   node → amqp, httpapi → manage → core → routing, queue, access, journal → message, wire
    #   node → replica → store → journal
    depguard:
      rules:
        product:
          files: ["**/api/**", "**/broker/**", "**/controllers/**", "**/cmd/**", "!$test", "!**/hack/**", "!**/test/**"]
          deny:
            - {pkg: github.com/warren-mq/warren/hack, desc: the product does not depend on its tooling}
            - {pkg: github.com/warren-mq/warren/test, desc: the product does not depend on its tests}
        api:
          files: ["${config-path}/api/**", "!$test"]
          list-mode: strict
          allow: [$gostd, k8s.io/apimachinery, k8s.io/api/core/v1]
        controllers:
          files: ["${config-path}/controllers/**", "!$test"]
          list-mode: lax
          allow: [github.com/warren-mq/warren/broker/control]
          deny:
            - {pkg: github.com/warren-mq/warren/broker, desc: the operator knows the broker by its control types alone}
        broker:
          files: ["${config-path}/broker/**"]
          deny:
            - {pkg: k8s.io, desc: the broker knows nothing of Kubernetes}
            - {pkg: sigs.k8s.io, desc: the broker knows nothing of Kubernetes}
            - {pkg: github.com/warren-mq/warren/api, desc: the broker knows nothing of Kubernetes}
            - {pkg: github.com/warren-mq/warren/controllers, desc: the broker knows nothing of Kubernetes}
        below-node:
          files: ["${config-path}/broker/**", "!${config-path}/broker/node/**", "!$test", "!**/*test/**"]
          deny:
            - {pkg: github.com/warren-mq/warren/broker/node, desc: node wires the rest together}
        below-protocols:
          files: ["${config-path}/broker/{manage,core,routing,queue,access,journal,message,wire,control,replica,peer,store}/**", "!$test", "!**/*test/**"]
          deny:
            - {pkg: github.com/warren-mq/warren/broker/amqp, desc: imports point down from the protocols}
            - {pkg: github.com/warren-mq/warren/broker/httpapi, desc: imports point down from the protocols}
        below-manage:
          files: ["${config-path}/broker/{core,routing,queue,access,journal,message,wire,control,replica,peer,store}/**", "!$test", "!**/*test/**"]
          deny:
            - {pkg: github.com/warren-mq/warren/broker/manage, desc: imports point down from manage}
        below-core:
          files: ["${config-path}/broker/{routing,queue,access,journal,message,wire,control,replica,peer,store}/**", "!$test", "!**/*test/**"]
          deny:
            - {pkg: github.com/warren-mq/warren/broker/core, desc: imports point down from core}
        leaves:
          files: ["${config-path}/broker/{message,wire,replica,peer,store}/**", "!$test", "!**/*test/**"]
          deny:
            - {pkg: github.com/warren-mq/warren/broker/routing, desc: the codec and the log know nothing of routing}
            - {pkg: github.com/warren-mq/warren/broker/queue, desc: the codec and the log know nothing of queues}
            - {pkg: github.com/warren-mq/warren/broker/access, desc: the codec and the log know nothing of accounts}
        below-journal:
          files: ["${config-path}/broker/{message,wire}/**", "!$test"]
          deny:
            - {pkg: github.com/warren-mq/warren/broker/journal, desc: the codec knows nothing of the log}
        log-behind-journal:
          files: ["${config-path}/broker/{amqp,httpapi,manage,core,routing,queue,access,journal,message,wire,control}/**", "!$test", "!**/*test/**"]
          deny:
            - {pkg: github.com/warren-mq/warren/broker/store, desc: the log is reached through journal}
            - {pkg: github.com/warren-mq/warren/broker/replica, desc: the log is reached through journal}
            - {pkg: go.etcd.io/raft, desc: the log is reached through journal}
        below-replica:
          files: ["${config-path}/broker/store/**", "!$test"]
          deny:
            - {pkg: github.com/warren-mq/warren/broker/replica, desc: imports point down from replica}
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt, goimports]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
