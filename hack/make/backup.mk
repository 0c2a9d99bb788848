SUITES += test-backup

.PHONY: test-backup test-backup-gcs bench-backup
test-backup: ## Run warren-backup against a folder and a real MinIO, and kill it in the middle
	go test -count 1 -tags minio -run TestTheProgram ./test/backup

test-backup-gcs: ## The same against an emulator of Google Cloud Storage, which takes minutes to build
	go test -count 1 -tags minio -run TestGoogleCloudStorage ./test/backup

bench-backup: ## Time backups and restores of a backlog of MIB (default 4096; it needs 2.25 times that in $TMPDIR), alone and beside traffic
	go test -tags minio -run '^$$' -bench . -benchtime 1x -timeout 2h ./test/backup -backlog-mib $(or $(MIB),4096)
