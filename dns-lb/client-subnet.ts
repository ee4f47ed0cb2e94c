/** The EDNS Client Subnet option (RFC 7871), in which a resolver says what network its client is in. */

const CLIENT_SUBNET = 8;
const OPTION_HEAD_BYTES = 4;
/** The family, the source prefix and the scope prefix. */
const FIXED_BYTES = 4;
const SCOPE_AT = OPTION_HEAD_BYTES + 3;
/** By family. `dig +subnet=0` has sent family 0. */
const ADDRESS_BYTES = [0, 4, 16];
export const LONGEST_OPTION_BYTES: number = OPTION_HEAD_BYTES + FIXED_BYTES + 16;

export interface ClientSubnet {
  /** Filled up with zeros to a whole address. */
  address: Uint8Array;
  /** How many of its bits are given. With 0 the client wishes to stay unknown. */
  prefix: number;
  /** A copy of the whole option. */
  option: Buffer;
}

/** `options` is the data of an OPT record, in which the lengths add up. */
export function readSubnet(options: Buffer): ClientSubnet | 'malformed' | undefined {
  let found: ClientSubnet | 'malformed' | undefined;
  for (let at = 0, end = 0; at < options.length; at = end) {
    end = at + OPTION_HEAD_BYTES + options.readUInt16BE(at + 2);
    if (options.readUInt16BE(at) === CLIENT_SUBNET) found = found ? 'malformed' : subnetIn(options.subarray(at, end));
  }
  return found;
}

function subnetIn(option: Buffer): ClientSubnet | 'malformed' {
  if (option.length < OPTION_HEAD_BYTES + FIXED_BYTES || option[SCOPE_AT] !== 0) return 'malformed';
  const size = ADDRESS_BYTES[option.readUInt16BE(OPTION_HEAD_BYTES)];
  const prefix = option.readUInt8(SCOPE_AT - 1);
  const given = option.subarray(SCOPE_AT + 1);
  if (size === undefined || prefix > size * 8 || given.length !== Math.ceil(prefix / 8)) return 'malformed';
  const bitsPastPrefix = (given.at(-1) ?? 0) & ((1 << (given.length * 8 - prefix)) - 1);
  if (bitsPastPrefix !== 0) return 'malformed';
  const address = new Uint8Array(size);
  address.set(given);
  return { address, prefix, option: Buffer.from(option) };
}

/** What a reply says back. */
export interface SubnetEcho {
  option: Buffer;
  /** The prefix of the network in which every client would get this answer. */
  scope: number;
}

/** For a reply that ends with an OPT record without options. One with no answer holds for everyone (RFC 7871, 7.4). */
export function withEcho(reply: Buffer, { option, scope }: SubnetEcho): Buffer {
  const whole = Buffer.concat([reply, option]);
  const answers = reply.readUInt16BE(6);
  whole.writeUInt16BE(option.length, reply.length - 2);
  whole[reply.length + SCOPE_AT] = answers > 0 ? scope : 0;
  return whole;
}
