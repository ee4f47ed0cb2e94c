import { fstatSync, statSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import type { Socket } from 'node:net';
import { endianness } from 'node:os';
import { tableName } from '../../agent/system/sockets.ts';

/** A TCP connection that this process has accepted. The ends are spelt as the kernel's tables spell them. */
interface Connection {
  client: string;
  server: string;
  /** The inode of the server's socket. */
  inode: number;
}

/** The prefix of an IPv4 address in /proc/net/tcp6. Either end may be an IPv6 socket, whatever the other is. */
const MAPPED = endianness() === 'LE' ? '0000000000000000FFFF0000' : '00000000000000000000FFFF';
/** The kernel shows this for every account that a user namespace does not map. */
const OVERFLOW_UID = 65_534;
/** The kernel lists sockets a page at a time, and may skip one while others close. */
const LOOKUPS = 3;

/** Finds the open socket with these ends. The kernel lists a closed one with inode 0, and often as root's. */
function openSocket(tables: string, local: string, remote: string): { uid: number; inode: number } | undefined {
  const row = new RegExp(`: (?:${MAPPED})?${local} (?:${MAPPED})?${remote}(?: \\S+){4} +(\\d+) +\\d+ ([1-9]\\d*)`);
  const [, uid, inode] = row.exec(tables) ?? [];
  return uid === undefined ? undefined : { uid: Number(uid), inode: Number(inode) };
}

/** Returns the owner of the client's socket, given the text of /proc/net/tcp and tcp6, or undefined if in doubt. */
export function clientUid(tables: string, { client, server, inode }: Connection): number | undefined {
  // After a reset, another account's connection may have the same two ends.
  if (openSocket(tables, server, client)?.inode !== inode) return undefined;
  const uid = openSocket(tables, client, server)?.uid;
  return uid === OVERFLOW_UID ? undefined : uid;
}

/** Tells which connections come from an account that could read or change the data directory anyway. */
export class LocalOwner {
  readonly #dataDir: string;
  readonly #verdicts = new WeakMap<Socket, Promise<boolean>>();
  readonly #readTcp = tableReader('tcp');
  readonly #readTcp6 = tableReader('tcp6');

  constructor(dataDir: string) {
    this.#dataDir = dataDir;
  }

  /** Looks each connection up once. Returns false if the kernel cannot say, as on any system but Linux. */
  isOwner(socket: Socket): Promise<boolean> {
    const verdict = this.#verdicts.get(socket) ?? this.#lookUp(socket).catch(() => false);
    this.#verdicts.set(socket, verdict);
    return verdict;
  }

  async #lookUp(socket: Socket): Promise<boolean> {
    const connection = {
      client: tableName(socket.remoteAddress ?? '', socket.remotePort),
      server: tableName(socket.localAddress ?? '', socket.localPort),
      // Node.js has no public way to a socket's descriptor.
      inode: fstatSync((socket as Socket & { _handle: { fd: number } })._handle.fd).ino,
    };
    for (let lookup = 0; lookup < LOOKUPS && !socket.destroyed; lookup++) {
      const tcp = await this.#readTcp();
      const uid = clientUid(tcp, connection) ?? clientUid(tcp + (await this.#readTcp6()), connection);
      if (uid !== undefined) return this.#owners().includes(uid);
    }
    return false;
  }

  /** The accounts that count as the owner. They include whoever ran `sudo edgetide start`, as port 53 may need. */
  #owners(): (number | undefined)[] {
    return [0, process.getuid?.(), Number.parseInt(process.env.SUDO_UID ?? '', 10), statSync(this.#dataDir).uid];
  }
}

/**
 * Returns a reader whose every result is newer than its call. One read runs at a time, and waiting callers share it.
 */
function tableReader(name: 'tcp' | 'tcp6'): () => Promise<string> {
  let current = Promise.resolve('');
  let next: Promise<string> | undefined;
  return () => {
    next ??= current.then(() => {
      next = undefined;
      // tcp6 is absent where IPv6 is turned off.
      current = readFile(`/proc/self/net/${name}`, 'latin1').catch(() => '');
      return current;
    });
    return next;
  };
}
