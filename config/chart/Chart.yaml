apiVersion: v2
name: warren
description: A Kubernetes operator with its own AMQP 0-9-1 broker
type: application
version: 0.1.0
appVersion: v0.1.0
kubeVersion: ">=1.30.0-0"
keywords: [amqp, messaging, operator]
