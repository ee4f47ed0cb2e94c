import { Packet } from 'dns2';
import { CannedReply, writeTruncatedEcho } from './canned-reply.ts';
import { hashOf, lowerCase, PlainQuery } from './plain-query.ts';
import { readQuery } from './read-query.ts';
import { isHeld, type Zone, type ZoneNode } from './zone.ts';

const HTTPS = 65;
/** What a browser asks before it connects. */
const TYPES: number[] = [Packet.TYPE.A, Packet.TYPE.AAAA, HTTPS];
const HOST_NAME = /^(?=.{1,253}$)[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*$/;

interface Entry {
  readonly name: string;
  /** For a host name, the service's. */
  readonly node: ZoneNode;
  /** The whole name in wire format, in lower case. */
  readonly wire: string;
  /** In the order of `TYPES`, each made when it is first asked for. */
  readonly replies: (CannedReply | undefined)[];
}

/** Finds the reply to a plain address query from its bytes, without making strings or packets of them. */
export class FastPath {
  readonly #zone: Zone;
  readonly #query = new PlainQuery();
  readonly #byHash = new Map<number, Entry[]>();

  constructor(zone: Zone) {
    this.#zone = zone;
  }

  /** Call this for each name that has changed in the zone. */
  refresh(name: string): void {
    const whole = name === '' ? this.#zone.origin : `${name}.${this.#zone.origin}`;
    if (!HOST_NAME.test(whole)) return;
    const labels = [...whole.split('.'), ''];
    const bytes = Buffer.from(labels.map((label) => String.fromCharCode(label.length) + label).join(''));
    const hash = hashOf(bytes, 0, bytes.length);
    const wire = bytes.toString('latin1');
    const entries = this.#byHash.get(hash)?.filter((entry) => entry.name !== name) ?? [];
    const owner = this.#zone.nodes.get(name);
    const node = owner && this.#zone.answering(owner);
    if (node?.counted && !isHeld(node)) entries.push({ name, node, wire, replies: TYPES.map(() => undefined) });
    if (entries.length > 0) this.#byHash.set(hash, entries);
    else this.#byHash.delete(hash);
  }

  refreshAll(): void {
    this.#byHash.clear();
    for (const name of this.#zone.nodes.keys()) this.refresh(name);
  }

  /** Takes no turn and counts nothing. Undefined for a message that needs the full path. */
  match(message: Buffer): CannedReply | undefined {
    const query = this.#query;
    if (!query.read(message)) return undefined;
    const slot = TYPES.indexOf(query.type);
    const entry = slot < 0 ? undefined : this.#entryOf(message);
    if (!entry) return undefined;
    entry.replies[slot] ??= this.#can(entry.node, message);
    const reply = entry.replies[slot];
    return reply?.fits ? reply : undefined;
  }

  /** For the message that was matched last. */
  write(reply: CannedReply, message: Buffer): Buffer {
    return reply.write(message, this.#query);
  }

  /** For the message that was matched last. */
  writeTruncated(message: Buffer): Buffer {
    return writeTruncatedEcho(message, this.#query);
  }

  #entryOf(message: Buffer): Entry | undefined {
    const { nameStart, nameEnd } = this.#query;
    const entries = this.#byHash.get(hashOf(message, nameStart, nameEnd));
    if (!entries) return undefined;
    for (const entry of entries) if (isAt(entry.wire, message, nameStart)) return entry;
    return undefined;
  }

  #can(node: ZoneNode, message: Buffer): CannedReply | undefined {
    const query = readQuery(message);
    return query?.question && new CannedReply(this.#zone, node, query, query.question);
  }
}

function isAt(wire: string, message: Buffer, start: number): boolean {
  for (let at = 0; at < wire.length; at++)
    if (wire.charCodeAt(at) !== lowerCase(message[start + at] ?? 0)) return false;
  return true;
}
