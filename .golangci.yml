version: "2"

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
      disabled-checks: [appendAssign, ifElseChain]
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
    # The import rules of docs/architecture.md. Inside broker/:
    #   node → httpapi, metrics → calls → manage → importexport, graph → stats → diagnosis → amqp → session → core → routing, queue, auth → message → journal, wire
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
          allow: [$gostd, k8s.io/apimachinery, k8s.io/api/]
        controllers:
          files: ["${config-path}/controllers/**", "!$test"]
          list-mode: lax
          allow: [github.com/warren-mq/warren/broker/control, github.com/warren-mq/warren/broker/wire]
          deny:
            - {pkg: github.com/warren-mq/warren/broker, desc: the operator knows the broker by its control types alone}
        shovel:
          files: ["${config-path}/shovel/**", "!$test"]
          list-mode: strict
          allow: [$gostd, github.com/rabbitmq/amqp091-go, github.com/warren-mq/warren/broker/control]
        backup:
          files: ["${config-path}/backup/**", "!$test"]
          deny:
            - {pkg: k8s.io, desc: backups know nothing of Kubernetes}
            - {pkg: github.com/warren-mq/warren/broker/node, desc: backups reach a running broker over HTTP}
        no-cloud:
          files: ["$all", "!${config-path}/backup/cloud/**", "!${config-path}/cmd/{warren-backup,kubectl-warren}/**"]
          deny:
            - {pkg: gocloud.dev, desc: the libraries of object stores are large and slow to compile}
            - {pkg: github.com/warren-mq/warren/backup/cloud, desc: the libraries of object stores are large and slow to compile}
        plugin:
          files: ["${config-path}/plugin/**", "!$test"]
          deny:
            - {pkg: github.com/warren-mq/warren/controllers, desc: what the plugin shares with the operator is in topology/declare}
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
        above-journal:
          files: ["${config-path}/broker/{admin,amqp,session,core,transient,budget,routing,queue,stream,auth,message,journal,wire}/**", "!$test", "!**/*test/**"]
          deny:
            - {pkg: github.com/warren-mq/warren/broker/replica, desc: the log is reached through journal}
            - {pkg: github.com/warren-mq/warren/broker/peer, desc: the log is reached through journal}
            - {pkg: github.com/warren-mq/warren/broker/store, desc: the log is reached through journal}
            - {pkg: go.etcd.io/raft, desc: the log is reached through journal}
        below-http:
          files: ["${config-path}/broker/admin/{calls,manage,importexport,graph,stats,diagnosis,definitions,internal}/**", "!$test", "!**/*test/**"]
          deny:
            - {pkg: github.com/warren-mq/warren/broker/admin/httpapi, desc: HTTP is a way in}
            - {pkg: github.com/warren-mq/warren/broker/admin/metrics, desc: HTTP is a way in}
            - {pkg: github.com/warren-mq/warren/broker/admin/console, desc: HTTP is a way in}
        below-manage:
          files: ["${config-path}/broker/admin/{importexport,graph,stats,diagnosis,definitions,internal}/**", "!$test", "!**/*test/**"]
          deny:
            - {pkg: github.com/warren-mq/warren/broker/admin/manage, desc: manage checks the rights for the packages below it}
            - {pkg: github.com/warren-mq/warren/broker/admin/calls, desc: control calls are a way in}
        below-admin:
          files: ["${config-path}/broker/{amqp,session,core}/**", "!$test", "!**/*test/**"]
          deny:
            - {pkg: github.com/warren-mq/warren/broker/admin, desc: imports point down from admin}
        below-session:
          files: ["${config-path}/broker/core/**", "!$test", "!**/*test/**"]
          deny:
            - {pkg: github.com/warren-mq/warren/broker/session, desc: core knows no member}
        below-amqp:
          files: ["${config-path}/broker/{session,core}/**", "!$test", "!**/*test/**"]
          deny:
            - {pkg: github.com/warren-mq/warren/broker/amqp, desc: core knows no connection}
        logic:
          files: ["${config-path}/broker/{routing,queue,stream,auth,message,trace}/**", "${config-path}/broker/admin/definitions/**", "!$test", "!**/*test/**"]
          list-mode: lax
          deny: [{pkg: github.com/warren-mq/warren/broker, desc: pure logic knows only messages and the contracts}]
          allow:
            - github.com/warren-mq/warren/broker/auth
            - github.com/warren-mq/warren/broker/control
            - github.com/warren-mq/warren/broker/internal
            - github.com/warren-mq/warren/broker/journal
            - github.com/warren-mq/warren/broker/message
            - github.com/warren-mq/warren/broker/queue
            - github.com/warren-mq/warren/broker/routing
            - github.com/warren-mq/warren/broker/wire
        replica:
          files: ["${config-path}/broker/{replica,peer}/**", "!$test", "!**/*test/**"]
          list-mode: lax
          deny: [{pkg: github.com/warren-mq/warren/broker, desc: the log knows nothing of what its records mean}]
          allow:
            - github.com/warren-mq/warren/broker/internal
            - github.com/warren-mq/warren/broker/journal
            - github.com/warren-mq/warren/broker/peer
            - github.com/warren-mq/warren/broker/replica
            - github.com/warren-mq/warren/broker/store
            - github.com/warren-mq/warren/broker/control
        store:
          files: ["${config-path}/broker/store/**", "!$test", "!**/*test/**"]
          list-mode: lax
          deny: [{pkg: github.com/warren-mq/warren/broker, desc: imports point down from replica}]
          allow:
            - github.com/warren-mq/warren/broker/internal
            - github.com/warren-mq/warren/broker/journal
            - github.com/warren-mq/warren/broker/store
        contracts:
          files: ["${config-path}/broker/{journal,wire,internal}/**", "!$test", "!**/*test/**"]
          list-mode: lax
          deny: [{pkg: github.com/warren-mq/warren/broker, desc: these are the bottom layer}]
          allow:
            - github.com/warren-mq/warren/broker/internal
            - github.com/warren-mq/warren/broker/wire
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt, goimports]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
