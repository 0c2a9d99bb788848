"""OpenStack's RPC, with the settings that kolla-ansible has by default: quorum queues, and streams for fanout."""
import queue
import sys

import oslo_messaging
import pika
from oslo_config import cfg

PATIENCE = 60


def transport(url):
    conf = cfg.CONF
    result = oslo_messaging.get_rpc_transport(conf, url=url.replace("amqp://", "rabbit://").removesuffix("%2F"))
    for name, value in dict(
        rabbit_quorum_queue=True, rabbit_transient_quorum_queue=True, rabbit_stream_fanout=True, rabbit_qos_prefetch_count=1
    ).items():
        conf.set_override(name, value, group="oslo_messaging_rabbit")
    return result


class Agent:
    def __init__(self, url, host):
        self.host, self.heard = host, queue.Queue()
        target = oslo_messaging.Target(topic="compute", server=host)
        self.server = oslo_messaging.get_rpc_server(transport(url), target, [self], executor="threading")
        self.server.start()

    def name(self, context):
        return self.host

    def update(self, context, number):
        self.heard.put(number)

    def expect(self, numbers):
        heard = {self.heard.get(timeout=PATIENCE) for _ in numbers}
        assert heard == set(numbers), heard


def main(url):
    cfg.CONF([])
    agents = [Agent(url, host) for host in ("one", "two")]
    client = oslo_messaging.get_rpc_client(transport(url), oslo_messaging.Target(topic="compute"), timeout=PATIENCE)
    for agent in agents:
        assert client.prepare(server=agent.host).call({}, "name") == agent.host
    print("ok call")

    for number in range(20):
        client.prepare(fanout=True).cast({}, "update", number=number)
    for agent in agents:
        agent.expect(range(20))
    print("ok fanout")

    # Only a stream still has the messages that every agent has read.
    channel = pika.BlockingConnection(pika.URLParameters(url)).channel()
    assert channel.queue_declare("compute_fanout", passive=True).method.message_count == 20
    print("ok through a stream")

    for agent in agents:
        agent.server.stop()
        agent.server.wait()


main(sys.argv[1])
