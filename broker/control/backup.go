package control

import "time"

// The paths of backups, which are for administrators.
const (
	// BackupPath is answered by the member that is asked, from its own disk.
	BackupPath = "/api/backup"
	// BackupPointPath is answered by the leader, with a BackupPoint.
	BackupPointPath = "/api/backup-point"
)

// BackupPoint is a place in a group's log. All that was confirmed before it was asked for is at or before it.
type BackupPoint struct {
	Group string `json:"group"`
	Index uint64 `json:"index"`
}

// The exit statuses of warren-backup, beside 0.
const (
	// BackupFailed may not happen again.
	BackupFailed = 1
	// BackupMisused is for a flag or an address that is not valid.
	BackupMisused = 2
	// BackupRefused will happen again: the backup is missing, damaged, unfinished or
	// too new, the folder is not empty, or the login is not an administrator's.
	BackupRefused = 3
)

// BackupResult is what warren-backup prints of a backup.
type BackupResult struct {
	Name  string    `json:"name,omitempty"`
	Group string    `json:"group,omitempty"`
	Time  time.Time `json:"time,omitzero"`
	// Member is the address of the member that it was taken from. A lone broker may have none.
	Member   string `json:"member,omitempty"`
	Follower bool   `json:"follower,omitempty"`
	Index    uint64 `json:"index,omitempty"`
	Messages int64  `json:"messages"`
	// Bytes is all that a restore reads, and SentBytes the part that no earlier backup held.
	Bytes     int64 `json:"bytes"`
	SentBytes int64 `json:"sentBytes"`
	// Pruned counts the older backups that were removed afterwards.
	Pruned int `json:"pruned,omitempty"`
	// Warning says what went wrong after the backup was complete.
	Warning string `json:"warning,omitempty"`
	// Skipped says that a restore found data in its folder, and was asked to leave it.
	Skipped bool `json:"skipped,omitempty"`
	// Error says why the command failed or, in a list, why this backup cannot be restored.
	Error string `json:"error,omitempty"`
}
