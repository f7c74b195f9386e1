"""Passes a kernel's messages to and from the extension, as lines of JSON."""

import json
import os
import sys

import zmq
from jupyter_client import BlockingKernelClient

client = BlockingKernelClient(connection_file=sys.argv[1])
client.load_connection_file()
client.start_channels(hb=False)
client.wait_for_ready()
channels = {"shell": client.shell_channel, "iopub": client.iopub_channel}
poller = zmq.Poller()
for source in (0, *(channel.socket for channel in channels.values())):
    poller.register(source, zmq.POLLIN)

unfinished = b""
while ready := dict(poller.poll()):
    if 0 in ready:
        if not (read := os.read(0, 2**16)):
            break
        *lines, unfinished = (unfinished + read).split(b"\n")
        for line in lines:
            client.shell_channel.send(json.loads(line))
    for name, channel in channels.items():
        if channel.socket in ready:
            message = channel.get_msg() | {"channel": name, "buffers": []}
            print(json.dumps(message, default=str), flush=True)
