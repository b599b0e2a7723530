"""Checks that the bridge and the supervisor keep no descriptor or thread for what is over."""

import os
import subprocess
import time

from cofferdam import Sandbox


def use(box):
    box.run("echo a; cat", input="b")
    box.spawn("true", terminal=(24, 80)).wait()
    with box.spawn("sleep 1000"), box.watch():
        box.write_stream("/tmp/a", box.read_stream("README"))
    for _ in range(3):
        with box.attach(server.id):
            pass


def count(pids):
    return [len(os.listdir(f"/proc/{pid}/{what}")) for pid in pids for what in ["fd", "task"]]


with Sandbox() as box:
    server = box.spawn("sleep 1000", background=True)
    search = ["pgrep", "--ns", str(os.getpid()), "--nslist", "mnt", "cofferdam"]
    pids = subprocess.check_output(search, text=True).split()
    assert len(pids) == 2, pids
    before = count(pids)
    for _ in range(20):
        use(box)
    deadline = time.monotonic() + 60
    # The watchdog opens a few files now and then.
    while any(now > then + 2 for now, then in zip(count(pids), before, strict=True)):
        assert time.monotonic() < deadline, (before, count(pids))
        time.sleep(0.05)
print("done")
