"""A Celery application. Run as a script, it starts a worker and gives it work."""

import os
import subprocess
import sys

from celery import Celery

app = Celery("tasks", backend="rpc://")
app.conf.task_acks_late = True


@app.task(name="add")
def add(a, b):
    return a + b


@app.task(name="second_try", bind=True)
def second_try(self):
    if self.request.retries == 0:
        raise self.retry(countdown=0.1)
    return self.request.retries


def expect(name, got, want):
    if got != want:
        raise AssertionError(f"{name}: got {got!r}, want {want!r}")
    print("ok", name)


if __name__ == "__main__":
    os.environ["CELERY_BROKER_URL"] = sys.argv[1]
    # The worker keeps its gossip, mingling and events, which use exchanges and queues of their own.
    command = [sys.executable, "-m", "celery", "--app", "tasks", "worker", "--pool", "solo", "--task-events"]
    with subprocess.Popen(command, cwd=os.path.dirname(os.path.abspath(__file__)), stdout=sys.stderr) as worker:
        try:
            expect("result", add.delay(2, 3).get(timeout=90), 5)
            expect("retry", second_try.delay().get(timeout=30), 1)
            expect("remote control", [list(reply.values()) for reply in app.control.ping(timeout=30, limit=1)], [[{"ok": "pong"}]])
        finally:
            worker.kill()
