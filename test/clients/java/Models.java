import com.rabbitmq.client.*;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.*;
import java.util.concurrent.*;

/** The messaging models through the RabbitMQ Java client. */
public class Models {
    static final ConnectionFactory factory = new ConnectionFactory();

    interface Model { void run(Channel ch) throws Exception; }

    public static void main(String[] args) throws Exception {
        factory.setUri(args[0]);
        factory.setAutomaticRecoveryEnabled(false);
        try {
            run("simple", Models::simple);
            run("work queue", Models::workQueue);
            run("fair dispatch", Models::fairDispatch);
            run("fanout", Models::fanout);
            run("direct", Models::direct);
            run("topic", Models::topic);
            run("headers", Models::headers);
            run("RPC", Models::rpc);
            run("Spring style", Models::springStyle);
            run("a mistake", Models::mistake);
        } catch (Throwable failure) {
            failure.printStackTrace();
            System.exit(1);
        }
        System.exit(0);
    }

    static void run(String name, Model model) throws Exception {
        model.run(open());
        System.out.println("ok " + name);
    }

    static Channel open() throws Exception {
        Channel ch = factory.newConnection().createChannel();
        ch.confirmSelect();
        return ch;
    }

    static void expect(Object got, Object want) {
        if (!Objects.equals(got, want)) throw new AssertionError("got " + got + ", want " + want);
    }

    static void send(Channel ch, String exchange, String key, AMQP.BasicProperties properties, String body) throws Exception {
        ch.basicPublish(exchange, key, properties, body.getBytes(StandardCharsets.UTF_8));
        ch.waitForConfirmsOrDie(30_000);
    }

    static void route(Channel ch, String exchange, String... keys) throws Exception {
        for (String key : keys) send(ch, exchange, key, MessageProperties.PERSISTENT_TEXT_PLAIN, key);
    }

    static String bound(Channel ch, String exchange, String... keys) throws IOException {
        String queue = ch.queueDeclare().getQueue();
        for (String key : keys) ch.queueBind(queue, exchange, key);
        return queue;
    }

    static List<String> drain(Channel ch, String queue) throws IOException {
        List<String> bodies = new ArrayList<>();
        for (GetResponse got; (got = ch.basicGet(queue, true)) != null; ) bodies.add(new String(got.getBody(), StandardCharsets.UTF_8));
        return bodies;
    }

    static BlockingQueue<Delivery> consume(Channel ch, String queue, boolean autoAck) throws IOException {
        BlockingQueue<Delivery> inbox = new LinkedBlockingQueue<>();
        ch.basicConsume(queue, autoAck, (tag, delivery) -> inbox.add(delivery), tag -> { });
        return inbox;
    }

    static Delivery next(BlockingQueue<Delivery> inbox, String body) throws InterruptedException {
        Delivery delivery = Objects.requireNonNull(inbox.poll(30, TimeUnit.SECONDS), "no delivery of " + body);
        expect(new String(delivery.getBody(), StandardCharsets.UTF_8), body);
        return delivery;
    }

    static void simple(Channel ch) throws Exception {
        ch.queueDeclare("hello world", false, false, false, null);
        List<String> bodies = List.of("你好，世界", "第二条消息");
        for (String body : bodies) {
            Channel sender = open();
            send(sender, "", "hello world", null, body);
            sender.getConnection().close();
        }
        expect(drain(ch, "hello world"), bodies);
    }

    static void workQueue(Channel ch) throws Exception {
        ch.queueDeclare("work", true, false, true, null);
        List<BlockingQueue<Delivery>> workers = List.of(consume(open(), "work", true), consume(open(), "work", true));
        for (int i = 0; i < 20; i++) send(ch, "", "work", null, "" + i);
        for (int i = 0; i < 20; i++) next(workers.get(i % 2), "" + i);
    }

    static void fairDispatch(Channel ch) throws Exception {
        ch.queueDeclare("fair", true, false, true, null);
        Channel slow = open();
        slow.basicQos(1);
        ch.basicQos(1);
        BlockingQueue<Delivery> held = consume(slow, "fair", false), worked = consume(ch, "fair", false);
        for (int i = 0; i < 100; i++) send(ch, "", "fair", MessageProperties.PERSISTENT_BASIC, "" + i);
        next(held, "0");
        for (int i = 1; i < 100; i++) ch.basicAck(next(worked, "" + i).getEnvelope().getDeliveryTag(), false);
        slow.getConnection().close();
        expect(next(worked, "0").getEnvelope().isRedeliver(), true);
    }

    static void fanout(Channel ch) throws Exception {
        ch.exchangeDeclare("logs", BuiltinExchangeType.FANOUT);
        List<String> queues = List.of(bound(ch, "logs", ""), bound(ch, "logs", "a"), bound(ch, "logs", "b"));
        route(ch, "logs", "any");
        for (String queue : queues) expect(drain(ch, queue), List.of("any"));
    }

    static void direct(Channel ch) throws Exception {
        ch.exchangeDeclare("levels", BuiltinExchangeType.DIRECT);
        String errors = bound(ch, "levels", "error"), all = bound(ch, "levels", "info", "warning", "error");
        route(ch, "levels", "debug", "info", "warning", "error");
        expect(drain(ch, errors), List.of("error"));
        expect(drain(ch, all), List.of("info", "warning", "error"));
    }

    static void topic(Channel ch) throws Exception {
        ch.exchangeDeclare("topics", BuiltinExchangeType.TOPIC);
        String one = bound(ch, "topics", "user.*"), any = bound(ch, "topics", "user.#");
        route(ch, "topics", "user", "user.save", "user.save.ok");
        expect(drain(ch, one), List.of("user.save"));
        expect(drain(ch, any), List.of("user", "user.save", "user.save.ok"));
    }

    static void headers(Channel ch) throws Exception {
        String all = bound(ch, "amq.headers"), any = bound(ch, "amq.headers");
        ch.queueBind(all, "amq.headers", "", Map.of("x-match", "all", "a", "1", "b", 2));
        ch.queueBind(any, "amq.headers", "", Map.of("x-match", "any", "a", "1", "b", 2));
        send(ch, "amq.headers", "", new AMQP.BasicProperties.Builder().headers(Map.of("a", "1", "b", 2L)).build(), "both");
        send(ch, "amq.headers", "", new AMQP.BasicProperties.Builder().headers(Map.of("b", (short) 2)).build(), "one");
        send(ch, "amq.headers", "", null, "none");
        expect(drain(ch, all), List.of("both"));
        expect(drain(ch, any), List.of("both", "one"));
    }

    static void rpc(Channel ch) throws Exception {
        Channel server = open();
        String service = server.queueDeclare().getQueue();
        BlockingQueue<Delivery> requests = consume(server, service, true);
        for (String replyTo : List.of(ch.queueDeclare().getQueue(), "amq.rabbitmq.reply-to")) {
            BlockingQueue<Delivery> replies = consume(ch, replyTo, true);
            send(ch, "", service, new AMQP.BasicProperties.Builder().replyTo(replyTo).correlationId("42").build(), "ping");
            AMQP.BasicProperties asked = next(requests, "ping").getProperties();
            send(server, "", asked.getReplyTo(), new AMQP.BasicProperties.Builder().correlationId(asked.getCorrelationId()).build(), "pong");
            expect(next(replies, "pong").getProperties().getCorrelationId(), "42");
        }
    }

    static void springStyle(Channel ch) throws Exception {
        ch.queueDeclarePassive("amq.rabbitmq.reply-to");
        ch.exchangeDeclare("amq.fanout", "fanout", true);
        ch.exchangeDeclare("amq.topic", "topic", true);
        String queue = bound(ch, "amq.topic", "com.#");
        route(ch, "amq.topic", "com.a");
        expect(drain(ch, queue), List.of("com.a"));
    }

    static void mistake(Channel ch) throws Exception {
        try {
            bound(ch, "missing", "");
        } catch (IOException refused) {
            expect(((AMQP.Channel.Close) ((ShutdownSignalException) refused.getCause()).getReason()).getReplyCode(), 404);
            ch.getConnection().createChannel().queueDeclare();
            return;
        }
        throw new AssertionError("the bind succeeded");
    }
}
