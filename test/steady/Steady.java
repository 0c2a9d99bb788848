import com.rabbitmq.client.*;
import java.io.IOException;
import java.util.ArrayDeque;
import java.util.List;

/** The client of package steady, with automatic recovery turned off. Its arguments are a URL and a prefix. */
public class Steady {
    static final int HELD = 10;

    final String name, key;
    final boolean persistent;
    final Channel channel;
    final ArrayDeque<Long> unacked = new ArrayDeque<>();
    long lastConfirmed;
    volatile long received;

    Steady(Connection connection, String prefix, String name, boolean persistent, boolean confirmed, boolean exclusive) throws IOException {
        this.name = name;
        this.key = prefix + name;
        this.persistent = persistent;
        channel = connection.createChannel();
        channel.addShutdownListener(cause -> System.out.println("closed " + cause.getMessage()));
        String queue = channel.queueDeclare(exclusive ? "" : key, !exclusive, exclusive, false, null).getQueue();
        channel.queueBind(queue, "amq.direct", key);
        channel.basicQos(2 * HELD);
        if (confirmed) {
            channel.confirmSelect();
            channel.addConfirmListener(this::confirm, (tag, multiple) -> say("nacked", tag - 1));
        }
        channel.basicConsume(queue, false, this::receive, tag -> System.out.println("closed the consumer of " + name + " was cancelled"));
    }

    void say(String event, Object rest) {
        System.out.println(event + " " + name + " " + rest);
    }

    void confirm(long tag, boolean multiple) {
        for (long n = multiple ? Math.min(lastConfirmed + 1, tag) : tag; n <= tag; n++) {
            say("confirmed", n - 1);
        }
        lastConfirmed = tag;
    }

    void receive(String consumerTag, Delivery delivery) throws IOException {
        say("got", new String(delivery.getBody()) + " " + delivery.getEnvelope().isRedeliver());
        received = Long.parseLong(new String(delivery.getBody()));
        unacked.add(delivery.getEnvelope().getDeliveryTag());
        if (unacked.size() > HELD) {
            channel.basicAck(unacked.remove(), false);
        }
    }

    void publish(long n) throws IOException {
        say("sent", n);
        channel.basicPublish("amq.direct", key, persistent ? MessageProperties.MINIMAL_PERSISTENT_BASIC : null, Long.toString(n).getBytes());
    }

    public static void main(String[] arguments) throws Exception {
        var factory = new ConnectionFactory();
        factory.setUri(arguments[0]);
        factory.setAutomaticRecoveryEnabled(false);
        factory.setHandshakeTimeout(120_000); // A member holds new clients until it has reached the leader.
        var connection = factory.newConnection();
        var streams = List.of(
            new Steady(connection, arguments[1], "confirmed", true, true, false),
            new Steady(connection, arguments[1], "unconfirmed", true, false, false),
            new Steady(connection, arguments[1], "transient", false, true, false),
            new Steady(connection, arguments[1], "exclusive", false, false, true));
        for (long n = 0; ; n++) {
            boolean behind = false;
            for (var stream : streams) {
                stream.publish(n);
                behind |= n - stream.received > 3 * HELD;
            }
            Thread.sleep(behind ? 200 : 5);
        }
    }
}
