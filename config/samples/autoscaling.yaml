# Has KEDA run one pod of the Deployment thumbnailer for every 20 messages that wait or are being handled, and none when
# there are none. A tenant adds the Broker's namespace to each brokerRef. It is not in the kustomization, since it needs KEDA.
apiVersion: messaging.warren.dev/v1alpha1
kind: VirtualHost
metadata:
  name: media
spec:
  brokerRef: {name: main}
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Queue
metadata:
  name: thumbnails
spec:
  brokerRef: {name: main}
  vhost: media
---
# It may see the counts in its virtual host, and can neither read nor publish a message.
apiVersion: messaging.warren.dev/v1alpha1
kind: User
metadata:
  name: media-keda
spec:
  brokerRef: {name: main}
  tags: [management]
  permissions:
    - vhost: media
---
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  name: media-keda
spec:
  secretTargetRef:
    - {parameter: host, name: media-keda-user, key: http-url}
    - {parameter: vhostName, name: media-keda-user, key: virtual-host}
    - {parameter: username, name: media-keda-user, key: username}
    - {parameter: password, name: media-keda-user, key: password}
    # The Secret has these two only with TLS.
    - {parameter: tls, name: media-keda-user, key: tls}
    - {parameter: ca, name: media-keda-user, key: ca.crt}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: thumbnailer
spec:
  scaleTargetRef: {name: thumbnailer}
  minReplicaCount: 0
  maxReplicaCount: 20
  pollingInterval: 10
  triggers:
    - type: rabbitmq
      authenticationRef: {name: media-keda}
      metadata:
        queueName: thumbnails
        mode: QueueLength
        value: "20"
