package amqp

// writeNow leaves it all to the writer's goroutine. No broker runs on Windows, but the plugin imports this package.
func writeNow(uintptr, []byte) int { return 0 }
