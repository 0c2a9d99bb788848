# A Broker that is backed up every hour. It is not in the kustomization, since it needs a bucket and its keys:
#   kubectl create secret generic bucket --from-literal AWS_ACCESS_KEY_ID=... --from-literal AWS_SECRET_ACCESS_KEY=...
apiVersion: messaging.warren.dev/v1alpha1
kind: Broker
metadata:
  name: ledger
spec:
  replicas: 3
  backup:
    url: s3://example-backups/ledger?region=eu-west-1
    secretName: bucket
    schedule: "0 * * * *"
    keep: 48
