// Package clients runs other people's AMQP clients against Warren: the messaging
// models in Java, Python and JavaScript, a Celery worker, and amqp091-go's own
// integration suite. `make test-clients` installs them and runs it.
//
// Each program takes the broker's URL, prints "ok <model>" for each model that
// gave the right result, and stops at the first that did not.
package clients
