#!/usr/bin/python3 -IS
"""A stand-in for solo5-spt and solo5-hvt. It is not Solo5, and runs no guest code.

It refuses the arguments that a real tender would refuse, and opens its tap and its disk as one does. Then it plays the
guest: at the address in `--ipv4=`, it answers ARP, pings, and HTTP on port 80 with a page about itself.
"""
import fcntl, json, os, re, socket, struct, sys, time

NAME = os.path.basename(sys.argv[0])
TUNSETIFF, TAP_WITHOUT_HEADER = 0x400454CA, 0x1002
FIN, SYN, RST, ACK = 1, 2, 4, 16


def refuse(complaint):
    sys.exit(f"{NAME}: {complaint}")


def devices_of(kernel):
    """Reads the kinds of the devices, by name, from the notes that test/lab/solo5/kernel.ts writes."""
    image = open(kernel, "rb").read()
    note = lambda kind: image[image.index(kind + b"Solo5\0") + 12 :]
    if NAME != {1: "solo5-hvt", 2: "solo5-spt"}.get(note(b"ABI1")[0]):
        refuse("the kernel is for another target")
    manifest = note(b"MFT1")
    entries = [struct.unpack_from("<68sI", manifest, 12 + 104 * i) for i in range(1, manifest[8])]
    return {name.rstrip(b"\0").decode(): {1: "block", 2: "net"}[kind] for name, kind in entries}


def parse(words):
    options = []
    while words[0].startswith("-") and (word := words.pop(0)) != "--":
        options.append(word)
    devices, given = devices_of(words[0]), {}
    for option in options:
        found = re.fullmatch(r"--(mem)()=([1-9]\d*)|--(net|net-mac|block):([A-Za-z0-9]+)=(\S+)", option)
        kind, name, value = [part for part in found.groups() if part is not None] if found else refuse(f"bad {option}")
        if name and devices.get(name) != kind.removesuffix("-mac"):
            refuse(f"{name} is not in the manifest")
        given[kind] = value
    for name, kind in devices.items():
        if kind not in given:
            refuse(f"{name} is not attached")
    return given, " ".join(words[1:])


def attach(name):
    socket.if_nametoindex(name)
    tap = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(tap, TUNSETIFF, struct.pack("16sH22x", name.encode(), TAP_WITHOUT_HEADER))
    return tap


def with_checksum(data, at, prefix=b""):
    whole = prefix + data + bytes(len(data) % 2)
    total = sum(struct.unpack(f"!{len(whole) // 2}H", whole)) % 0xFFFF or 0xFFFF
    return data[:at] + struct.pack("!H", 0xFFFF - total) + data[at + 2 :]


def answer_tcp(segment, page):
    """Keeps no state: each reply follows from the segment that it answers, which is enough where none is lost."""
    client, port, seq, ack, offset, flags = struct.unpack_from("!HHIIBB", segment)
    request = segment[(offset >> 4) * 4 :]
    if flags & RST or not (request or flags & (SYN | FIN)):
        return None
    reply = b"HTTP/1.1 200 OK\r\ncontent-length: %d\r\n\r\n%s" % (len(page), page) if request else b""
    ours = RST if port != 80 else flags & (SYN | FIN)
    seen = (seq + len(request) + bool(flags & (SYN | FIN))) % 2**32
    return struct.pack("!HHIIBBH4x", port, client, ack, seen, 5 << 4, ours | ACK, 65535) + reply


def answer(frame, mac, address, page):
    kind, packet = frame[12:14], frame[14:]
    if kind == b"\x08\x06" and packet[7] == 1 and packet[24:28] == address:
        return packet[:7] + b"\x02" + mac + address + packet[8:18]
    if kind != b"\x08\x00" or frame[:6] != mac or packet[16:20] != address:
        return None
    protocol, ends, body = packet[9], address + packet[12:16], packet[20 : int.from_bytes(packet[2:4], "big")]
    if protocol == socket.IPPROTO_ICMP and body[0] == 8:
        reply = with_checksum(bytes(4) + body[4:], 2)
    elif protocol == socket.IPPROTO_TCP and (reply := answer_tcp(body, page)):
        reply = with_checksum(reply, 16, ends + struct.pack("!HH", protocol, len(reply)))
    else:
        return None
    return with_checksum(struct.pack("!BxH4xBB2x", 0x45, 20 + len(reply), 64, protocol) + ends, 10) + reply


if sys.argv[1:] == ["--version"]:
    print(f"{NAME} stand-in, version v0.0.0", file=sys.stderr)
    sys.exit()
given, cmdline = parse(sys.argv[1:])
tap = attach(given["net"])
disk = None
if "block" in given:
    with open(given["block"], "r+") as file:
        disk = file.read()
        file.write(" and written to")
print(f"cmdline: {cmdline}", flush=True)
if "crash" in cmdline.split():
    print("boom", flush=True)
    sys.exit(3)
# The kernel counts CPU time in hundredths of a second, and a test wants to see some.
while time.process_time() < 0.03:
    pass

address = re.search(r"ipv4=([\d.]+)/", cmdline)[1]
user = {"uid": os.getuid(), "gid": os.getgid(), "groups": os.getgroups()}
facts = {"tender": NAME, "pid": os.getpid(), "address": address, "memory": int(given["mem"]), "disk": disk, **user}
mac = bytes.fromhex(given["net-mac"].replace(":", ""))
while True:
    frame = os.read(tap, 2048)
    if reply := answer(frame, mac, socket.inet_aton(address), json.dumps(facts).encode()):
        os.write(tap, frame[6:12] + mac + frame[12:14] + reply)
