"""The messaging models through pika."""

import sys
import time
from collections import deque

import pika

MODELS = {}


def model(name):
    return lambda function: MODELS.setdefault(name, function)


def open_channel():
    ch = pika.BlockingConnection(pika.URLParameters(sys.argv[1])).channel()
    ch.confirm_delivery()
    return ch


def expect(got, want):
    if got != want:
        raise AssertionError(f"got {got!r}, want {want!r}")


def route(ch, exchange, *keys):
    for key in keys:
        ch.basic_publish(exchange, key, key, pika.BasicProperties(delivery_mode=2))


def private(ch, exchange="", *keys):
    queue = ch.queue_declare("", exclusive=True).method.queue
    for key in keys:
        ch.queue_bind(queue, exchange, key)
    return queue


def drain(ch, queue):
    return [body.decode() for body in iter(lambda: ch.basic_get(queue, auto_ack=True)[2], None)]


def consume(ch, queue, auto_ack=True):
    """Returns a function that waits for the next delivery and checks its body."""
    inbox = deque()
    ch.basic_consume(queue, lambda _, *delivery: inbox.append(delivery), auto_ack=auto_ack)

    def take(want):
        deadline = time.monotonic() + 30
        while not inbox and time.monotonic() < deadline:
            ch.connection.process_data_events(1)
        method, properties, body = inbox.popleft()
        expect(body.decode(), str(want))
        return method, properties

    return take


@model("simple")
def simple(ch):
    ch.queue_declare("hello world")
    bodies = ["你好，世界", "第二条消息"]
    for body in bodies:
        sender = open_channel()
        sender.basic_publish("", "hello world", body)
        sender.connection.close()
    expect(drain(ch, "hello world"), bodies)


@model("work queue")
def work_queue(ch):
    ch.queue_declare("work", durable=True, auto_delete=True)
    workers = [consume(open_channel(), "work") for _ in range(2)]
    for i in range(20):
        ch.basic_publish("", "work", str(i))
    for i in range(20):
        workers[i % 2](i)


@model("fair dispatch")
def fair_dispatch(ch):
    ch.queue_declare("fair", durable=True, auto_delete=True)
    slow = open_channel()
    slow.basic_qos(prefetch_count=1)
    ch.basic_qos(prefetch_count=1)
    held, worked = consume(slow, "fair", False), consume(ch, "fair", False)
    for i in range(100):
        ch.basic_publish("", "fair", str(i))
    held(0)
    for i in range(1, 100):
        ch.basic_ack(worked(i)[0].delivery_tag)
    slow.connection.close()
    expect(worked(0)[0].redelivered, True)


@model("fanout")
def fanout(ch):
    ch.exchange_declare("logs", "fanout")
    queues = [private(ch, "logs", key) for key in "abc"]
    route(ch, "logs", "any")
    expect([drain(ch, queue) for queue in queues], [["any"]] * 3)


@model("direct")
def direct(ch):
    ch.exchange_declare("levels", "direct")
    errors, everything = private(ch, "levels", "error"), private(ch, "levels", "info", "warning", "error")
    route(ch, "levels", "debug", "info", "warning", "error")
    expect(drain(ch, errors), ["error"])
    expect(drain(ch, everything), ["info", "warning", "error"])


@model("topic")
def topic(ch):
    ch.exchange_declare("topics", "topic")
    one, many = private(ch, "topics", "user.*"), private(ch, "topics", "user.#")
    route(ch, "topics", "user", "user.save", "user.save.ok")
    expect(drain(ch, one), ["user.save"])
    expect(drain(ch, many), ["user", "user.save", "user.save.ok"])


@model("headers")
def headers(ch):
    queues = {mode: private(ch) for mode in ("all", "any")}
    for mode, queue in queues.items():
        ch.queue_bind(queue, "amq.headers", arguments={"x-match": mode, "a": "1", "b": 2})
    for body, fields in {"both": {"a": "1", "b": 2}, "one": {"b": 2}, "none": None}.items():
        ch.basic_publish("amq.headers", "", body, pika.BasicProperties(headers=fields))
    expect(drain(ch, queues["all"]), ["both"])
    expect(drain(ch, queues["any"]), ["both", "one"])


@model("RPC")
def rpc(ch):
    server = open_channel()
    service = private(server)
    requests = consume(server, service)
    for reply_to in (private(ch), "amq.rabbitmq.reply-to"):
        replies = consume(ch, reply_to)
        ch.basic_publish("", service, "ping", pika.BasicProperties(reply_to=reply_to, correlation_id="42"))
        _, asked = requests("ping")
        server.basic_publish("", asked.reply_to, "pong", pika.BasicProperties(correlation_id=asked.correlation_id))
        expect(replies("pong")[1].correlation_id, "42")


@model("Spring style")
def spring_style(ch):
    ch.exchange_declare("amq.fanout", "fanout", durable=True)
    ch.exchange_declare("amq.topic", "topic", durable=True)
    queue = private(ch, "amq.topic", "com.#")
    route(ch, "amq.topic", "com.a")
    expect(drain(ch, queue), ["com.a"])


@model("a mistake")
def mistake(ch):
    try:
        private(ch, "missing", "key")
    except pika.exceptions.ChannelClosedByBroker as refused:
        expect(refused.reply_code, 404)
        private(ch.connection.channel())
    else:
        raise AssertionError("the bind succeeded")


for name, function in MODELS.items():
    function(open_channel())
    print("ok", name)
