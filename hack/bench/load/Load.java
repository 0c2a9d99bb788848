import com.rabbitmq.client.*;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.ByteBuffer;
import java.util.Random;
import java.util.concurrent.ConcurrentSkipListSet;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;

/**
 * Publishes to a queue and consumes from it. The first line of input is the URL. Each later line
 * is answered with the number of deliveries, and the end of input starts the final check.
 */
public class Load {
  static final AtomicLong delivered = new AtomicLong();
  static volatile boolean stopping;

  public static void main(String[] args) throws Exception {
    Thread.setDefaultUncaughtExceptionHandler((thread, cause) -> fail(cause.toString()));
    String queue = args[0];
    int size = Integer.parseInt(args[1]);
    boolean persistent = Boolean.parseBoolean(args[2]);
    int window = Integer.parseInt(args[3]);
    int prefetch = Integer.parseInt(args[4]);
    int lead = Integer.parseInt(args[5]);

    BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
    ConnectionFactory factory = new ConnectionFactory();
    factory.setUri(input.readLine().replaceAll("/$", ""));
    factory.setAutomaticRecoveryEnabled(false);
    Semaphore ahead = new Semaphore(lead);
    try (Connection in = factory.newConnection(); Connection out = factory.newConnection()) {
      consume(in.createChannel(), queue, size, prefetch, ahead);
      Channel channel = out.createChannel();
      Thread publisher = new Thread(() -> publish(channel, queue, size, persistent, window, ahead));
      publisher.start();
      do {
        System.out.println(delivered.get());
      } while (input.readLine() != null);
      stopping = true;
      publisher.join(30_000);
      if (publisher.isAlive() || !ahead.tryAcquire(lead, 30, TimeUnit.SECONDS)) {
        fail((lead - ahead.availablePermits()) + " messages did not arrive");
      }
    }
  }

  static void consume(Channel channel, String queue, int size, int prefetch, Semaphore ahead) throws IOException {
    channel.basicQos(prefetch);
    channel.basicConsume(queue, prefetch == 0, new DefaultConsumer(channel) {
      @Override
      public void handleDelivery(String tag, Envelope envelope, AMQP.BasicProperties properties, byte[] body)
          throws IOException {
        if (body.length != size || ByteBuffer.wrap(body).getLong() != delivered.incrementAndGet()) {
          fail("delivery " + delivered + " is not the message that was published");
        }
        if (prefetch > 0) {
          channel.basicAck(envelope.getDeliveryTag(), false);
        }
        ahead.release();
      }
    });
  }

  static void publish(Channel channel, String queue, int size, boolean persistent, int window, Semaphore ahead) {
    byte[] body = new byte[size];
    new Random().nextBytes(body);
    AMQP.BasicProperties properties = persistent ? MessageProperties.MINIMAL_PERSISTENT_BASIC : null;
    Semaphore room = new Semaphore(window);
    ConcurrentSkipListSet<Long> unconfirmed = new ConcurrentSkipListSet<>();
    try {
      if (window > 0) {
        channel.confirmSelect();
        channel.addConfirmListener((tag, multiple) -> {
          var confirmed = unconfirmed.subSet(multiple ? 0 : tag, true, tag, true);
          int count = confirmed.size();
          confirmed.clear();
          room.release(count);
        }, (tag, multiple) -> fail("message " + tag + " was refused"));
      }
      for (long number = 1; !stopping; number++) {
        ahead.acquire();
        if (window > 0) {
          room.acquire();
          unconfirmed.add(number);
        }
        ByteBuffer.wrap(body).putLong(number);
        channel.basicPublish("", queue, properties, body);
      }
      room.acquire(window);
    } catch (IOException | InterruptedException cause) {
      fail(cause.toString());
    }
  }

  static void fail(String reason) {
    System.err.println(reason);
    System.exit(1);
  }
}
