// The messaging models through amqplib: node models.js PACKAGE URL
const { deepStrictEqual: expect, rejects } = require("node:assert");
const { EventEmitter, on } = require("node:events");
const amqp = require(process.argv[2]);

async function open() {
  const connection = await amqp.connect(process.argv[3]);
  return Object.assign(await connection.createConfirmChannel(), { owner: connection });
}

async function send(ch, exchange, key, body, options) {
  ch.publish(exchange, key, Buffer.from(String(body)), options);
  await ch.waitForConfirms();
}

async function route(ch, exchange, ...keys) {
  for (const key of keys) await send(ch, exchange, key, key, { persistent: true });
}

async function bound(ch, exchange, ...keys) {
  const { queue } = await ch.assertQueue("", { exclusive: true });
  for (const key of keys) await ch.bindQueue(queue, exchange, key);
  return queue;
}

async function drain(ch, queue) {
  const bodies = [];
  for (let got; (got = await ch.get(queue, { noAck: true })); ) bodies.push(got.content.toString());
  return bodies;
}

// Returns a function that waits for the next delivery and checks its body.
async function consume(ch, queue, noAck = true) {
  const source = new EventEmitter();
  const inbox = on(source, "delivery");
  await ch.consume(queue, (delivery) => source.emit("delivery", delivery), { noAck });
  return async (want) => {
    const [delivery] = (await inbox.next()).value;
    expect(delivery.content.toString(), String(want));
    return delivery;
  };
}

const models = {
  async simple(ch) {
    await ch.assertQueue("hello world", { durable: false });
    const bodies = ["你好，世界", "第二条消息".repeat(1000)];
    for (const body of bodies) {
      const sender = await open();
      await send(sender, "", "hello world", body);
      await sender.owner.close();
    }
    expect(await drain(ch, "hello world"), bodies);
  },

  async "work queue"(ch) {
    await ch.assertQueue("work", { autoDelete: true });
    const workers = [await consume(await open(), "work"), await consume(await open(), "work")];
    for (let i = 0; i < 20; i++) await send(ch, "", "work", i);
    for (let i = 0; i < 20; i++) await workers[i % 2](i);
  },

  async "fair dispatch"(ch) {
    await ch.assertQueue("fair", { autoDelete: true });
    const slow = await open();
    await slow.prefetch(1);
    await ch.prefetch(1);
    const held = await consume(slow, "fair", false);
    const worked = await consume(ch, "fair", false);
    for (let i = 0; i < 100; i++) await send(ch, "", "fair", i);
    await held(0);
    for (let i = 1; i < 100; i++) ch.ack(await worked(i));
    await slow.owner.close();
    expect((await worked(0)).fields.redelivered, true);
  },

  async fanout(ch) {
    await ch.assertExchange("logs", "fanout", { durable: false });
    const queues = [await bound(ch, "logs", ""), await bound(ch, "logs", "a"), await bound(ch, "logs", "b")];
    await route(ch, "logs", "any");
    for (const queue of queues) expect(await drain(ch, queue), ["any"]);
  },

  async direct(ch) {
    await ch.assertExchange("levels", "direct", { durable: false });
    const errors = await bound(ch, "levels", "error");
    const all = await bound(ch, "levels", "info", "warning", "error");
    await route(ch, "levels", "debug", "info", "warning", "error");
    expect(await drain(ch, errors), ["error"]);
    expect(await drain(ch, all), ["info", "warning", "error"]);
  },

  async topic(ch) {
    await ch.assertExchange("topics", "topic", { durable: false });
    const one = await bound(ch, "topics", "user.*");
    const any = await bound(ch, "topics", "user.#");
    await route(ch, "topics", "user", "user.save", "user.save.ok");
    expect(await drain(ch, one), ["user.save"]);
    expect(await drain(ch, any), ["user", "user.save", "user.save.ok"]);
  },

  async headers(ch) {
    const queues = { all: await bound(ch), any: await bound(ch) };
    for (const [mode, queue] of Object.entries(queues)) {
      await ch.bindQueue(queue, "amq.headers", "", { "x-match": mode, a: "1", b: 2 });
    }
    await send(ch, "amq.headers", "", "both", { headers: { a: "1", b: 2 } });
    await send(ch, "amq.headers", "", "one", { headers: { b: 2 } });
    await send(ch, "amq.headers", "", "none");
    expect(await drain(ch, queues.all), ["both"]);
    expect(await drain(ch, queues.any), ["both", "one"]);
  },

  async RPC(ch) {
    const server = await open();
    const service = await bound(server);
    const requests = await consume(server, service);
    for (const replyTo of [await bound(ch), "amq.rabbitmq.reply-to"]) {
      const replies = await consume(ch, replyTo);
      await send(ch, "", service, "ping", { replyTo, correlationId: "42" });
      const asked = (await requests("ping")).properties;
      await send(server, "", asked.replyTo, "pong", { correlationId: asked.correlationId });
      expect((await replies("pong")).properties.correlationId, "42");
    }
  },

  async "Spring style"(ch) {
    await ch.assertExchange("amq.fanout", "fanout");
    await ch.assertExchange("amq.topic", "topic");
    const queue = await bound(ch, "amq.topic", "com.#");
    await route(ch, "amq.topic", "com.a");
    expect(await drain(ch, queue), ["com.a"]);
  },

  async "a mistake"(ch) {
    ch.on("error", () => {}); // or Node would end the process
    await rejects(bound(ch, "missing", ""), { code: 404 });
    await bound(await ch.owner.createChannel());
  },
};

(async () => {
  for (const [name, model] of Object.entries(models)) {
    await model(await open());
    console.log("ok", name);
  }
  process.stdout.write("", () => process.exit(0));
})();
