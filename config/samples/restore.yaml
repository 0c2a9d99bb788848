# A Broker that starts from the newest backup of the one in backup.yaml. It is not in the kustomization either.
apiVersion: messaging.warren.dev/v1alpha1
kind: Broker
metadata:
  name: ledger-copy
spec:
  restoreFrom:
    url: s3://example-backups/ledger?region=eu-west-1
    secretName: bucket
    name: latest
