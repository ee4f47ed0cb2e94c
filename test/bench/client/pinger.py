"""Sends one ping to each address on its input, and prints the address of each reply. Node.js has no raw sockets."""
import os, select, socket

ECHO_REQUEST = bytes.fromhex("0800f7ff00000000")
icmp = socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_ICMP)
rest = b""
while True:
    readable, _, _ = select.select([0, icmp], [], [])
    if icmp in readable:
        packet, (address, _) = icmp.recvfrom(2048)
        if packet[20] == 0:
            print(address, flush=True)
    if 0 in readable:
        if not (text := os.read(0, 65536)):
            break
        *addresses, rest = (rest + text).split(b"\n")
        for address in addresses:
            icmp.sendto(ECHO_REQUEST, (address.decode(), 0))
