package node

import (
	"context"
	"io"
	"log/slog"
	"strings"
	"syscall"
)

// handshakeLevel is the level at which to log a failed TLS handshake. A load balancer checks a port by connecting and
// hanging up, every few seconds, which is no news. It goes by the error's text, since net/http gives no more.
func handshakeLevel(failure string) slog.Level {
	if strings.HasSuffix(": "+failure, ": "+io.EOF.Error()) || strings.HasSuffix(failure, syscall.ECONNRESET.Error()) {
		return slog.LevelDebug
	}
	return slog.LevelInfo
}

// webLog takes the lines that an HTTP server logs.
type webLog struct{ logger *slog.Logger }

func (l webLog) Write(line []byte) (int, error) {
	text, level := strings.TrimSuffix(string(line), "\n"), slog.LevelInfo
	if strings.HasPrefix(text, "http: TLS handshake error") {
		level = handshakeLevel(text)
	}
	l.logger.Log(context.Background(), level, text)
	return len(line), nil
}
