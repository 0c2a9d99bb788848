package main

// tuneScheduler has nothing to do on macOS, which has no timer slack.
func tuneScheduler() {}
