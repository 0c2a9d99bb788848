# The image of the operator, and of every Broker that names none. Required:
# build it with `make image-archive IMG=...` or the Dockerfile.
image: ""
imagePullSecrets: []

# The default image of Brokers, if it should not follow the operator's.
brokerImage: ""

# The namespaces to serve. Empty is the whole cluster.
namespaces: []

# The CRDs are upgraded with the chart and kept when it is uninstalled.
installCRDs: true

# One replica works at a time; a second stands by.
replicas: 1

# More flags for warren-operator, such as --log-level=debug.
extraArgs: []

# Merged over the defaults in files/manager.yaml.
resources: {}

podLabels: {}
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
