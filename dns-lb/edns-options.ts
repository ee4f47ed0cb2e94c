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
  /** Padded with zeros to a whole address. */
  address: Uint8Array;
  /** How many bits of the address are given. With 0 the client asks not to be located. */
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

/** The client subnet option as a reply returns it. */
export interface SubnetEcho {
  option: Buffer;
  /** The prefix of the network in which every client would get this answer. */
  scope: number;
}

/** Appends the option to a reply that ends with an empty OPT record. An empty answer gets scope 0 (RFC 7871, 7.4). */
export function withEcho(reply: Buffer, { option, scope }: SubnetEcho): Buffer {
  const whole = Buffer.concat([reply, option]);
  const answers = reply.readUInt16BE(6);
  whole.writeUInt16BE(option.length, reply.length - 2);
  whole[reply.length + SCOPE_AT] = answers > 0 ? scope : 0;
  return whole;
}
/** An EDNS option from the range for local use (RFC 6891), in which an agent names its host's site. */
const SITE_OPTION = 65_310;

export function writeSiteOption(site: string): Buffer {
  const option = Buffer.alloc(OPTION_HEAD_BYTES + site.length);
  option.writeUInt16BE(SITE_OPTION);
  option.writeUInt16BE(site.length, 2);
  option.write(site, OPTION_HEAD_BYTES, 'latin1');
  return option;
}

/** `options` is the data of an OPT record. An agent sends no other option. */
export function readSiteOption(options: Buffer): string | undefined {
  if (options.length <= OPTION_HEAD_BYTES || options.readUInt16BE(0) !== SITE_OPTION) return undefined;
  return options.toString('latin1', OPTION_HEAD_BYTES, OPTION_HEAD_BYTES + options.readUInt16BE(2));
}
