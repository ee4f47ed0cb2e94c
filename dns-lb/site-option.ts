/** An EDNS option from the range for local use (RFC 6891), in which an agent names its host's site. */
const SITE_OPTION = 65_310;
const HEAD_BYTES = 4;

export function writeSiteOption(site: string): Buffer {
  const option = Buffer.alloc(HEAD_BYTES + site.length);
  option.writeUInt16BE(SITE_OPTION);
  option.writeUInt16BE(site.length, 2);
  option.write(site, HEAD_BYTES, 'latin1');
  return option;
}

/** `options` is the data of an OPT record. An agent sends no other option. */
export function readSiteOption(options: Buffer): string | undefined {
  if (options.length <= HEAD_BYTES || options.readUInt16BE(0) !== SITE_OPTION) return undefined;
  return options.toString('latin1', HEAD_BYTES, HEAD_BYTES + options.readUInt16BE(2));
}
