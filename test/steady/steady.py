"""The client of package steady, on pika's blocking connection. Its arguments are a URL and a prefix."""
import sys

import pika

HELD = 10
url, prefix = sys.argv[1:]
received = {}


def say(*words):
    sys.stdout.write(" ".join(map(str, words)) + "\n")


def start(connection, name, persistent=False, confirmed=False, exclusive=False):
    """Starts to consume a stream, and returns a function that publishes to it."""
    channel, key, unacked = connection.channel(), prefix + name, []
    queue = channel.queue_declare("" if exclusive else key, durable=not exclusive, exclusive=exclusive).method.queue
    channel.queue_bind(queue, "amq.direct", key)
    channel.basic_qos(prefetch_count=2 * HELD)
    if confirmed:
        channel.confirm_delivery()

    def receive(_channel, method, _properties, body):
        say("got", name, body.decode(), method.redelivered)
        received[name] = int(body)
        unacked.append(method.delivery_tag)
        if len(unacked) > HELD:
            channel.basic_ack(unacked.pop(0))

    def publish(n):
        say("sent", name, n)
        channel.basic_publish("amq.direct", key, str(n), pika.BasicProperties(delivery_mode=2) if persistent else None)
        if confirmed:
            say("confirmed", name, n)

    channel.add_on_cancel_callback(lambda _frame: say("closed the consumer of", name, "was cancelled"))
    channel.basic_consume(queue, receive)
    return publish


try:
    # A member holds new clients until it has reached the leader.
    connection = pika.BlockingConnection(pika.URLParameters(url + "?stack_timeout=60"))
    publishers = [
        start(connection, "confirmed", persistent=True, confirmed=True),
        start(connection, "unconfirmed", persistent=True),
        start(connection, "transient", confirmed=True),
        start(connection, "exclusive", exclusive=True),
    ]
    for n in range(sys.maxsize):
        for publish in publishers:
            publish(n)
        behind = n - min(received.values(), default=0) > 3 * HELD
        connection.sleep(0.2 if behind else 0.005)
except pika.exceptions.AMQPError as error:
    say("closed", repr(error))
