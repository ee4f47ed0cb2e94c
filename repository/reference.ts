import { EdgetideError } from '../lib/model/errors.ts';
import { quote } from '../lib/model/validate.ts';
import { DIGEST } from './digest.ts';

export interface Reference {
  registry: string;
  repository: string;
  tag?: string;
  digest?: string;
}

export const DOCKER_HUB = 'docker.io';
export const DOCKER_HUB_API = 'registry-1.docker.io';
const HUB_NAMES = [DOCKER_HUB_API, 'index.docker.io'];

const LABEL = '[a-z0-9](?:[a-z0-9-]*[a-z0-9])?';
const HOST = new RegExp(`^(?:${LABEL}(?:\\.${LABEL})*|\\[[0-9a-f:]+\\])(?::[1-9]\\d{0,4})?$`);
const PATH_PART = /^[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*$/;
const LONGEST_NAME = 255;

export function isRepository(text: string): boolean {
  return text.length <= LONGEST_NAME && text.split('/').every((part) => PATH_PART.test(part));
}

export function isTag(text: string): boolean {
  return /^\w[\w.-]{0,127}$/.test(text);
}

/** Docker's test of whether a reference's first part is a registry, and not a user of Docker Hub. */
function looksLikeHost(text: string): boolean {
  return /[.:]/.test(text) || text.toLowerCase() === 'localhost';
}

function normalHost(text: string): string | undefined {
  const host = text.toLowerCase();
  if (host.length > LONGEST_NAME || !HOST.test(host) || !URL.canParse(`https://${host}`)) return undefined;
  return HUB_NAMES.includes(host) ? DOCKER_HUB : host;
}

/** Quotes a name for an error, without the text before an @ that is not a digest's, which may be a password. */
function redacted(text: string): string {
  return quote(text.replace(/^.*@(?!sha\d+:)/s, '...@'));
}

/** Reads `[host[:port]/]repository[:tag][@digest]` as Docker does. */
export function parseReference(text: string): Reference {
  const invalid = (cause: string): EdgetideError =>
    new EdgetideError(
      'invalid',
      `The image ${redacted(text)} ${cause}.`,
      'Give one such as registry.example:5000/web:1.',
    );
  if (text.includes('://')) throw invalid('is a URL');
  const [named = '', digest, ...surplus] = text.split('@');
  if (surplus.length > 0 || (digest !== undefined && !DIGEST.test(digest))) {
    throw invalid('has a digest that is not sha256: and 64 hexadecimal digits');
  }

  const slash = named.indexOf('/');
  const hasHost = slash >= 0 && looksLikeHost(named.slice(0, slash));
  const registry = hasHost ? normalHost(named.slice(0, slash)) : DOCKER_HUB;
  if (registry === undefined) throw invalid('does not start with a valid host and port');

  const [path = '', ...tags] = (hasHost ? named.slice(slash + 1) : named).split(':');
  const repository = registry === DOCKER_HUB && !path.includes('/') ? `library/${path}` : path;
  if (!isRepository(repository)) throw invalid('needs a name of lower-case letters and digits, joined by . _ - or /');
  const tag = tags.length > 0 ? tags.join(':') : digest ? undefined : 'latest';
  if (tag !== undefined && !isTag(tag)) throw invalid('needs a tag of 1 to 128 letters, digits and _ . -');
  return { registry, repository, ...(tag && { tag }), ...(digest && { digest }) };
}

/** `host[:port]`, spelled as `parseReference` spells a registry. */
export function parseRegistryName(text: string): string {
  const invalid = (cause: string, remedy: string): EdgetideError =>
    new EdgetideError('invalid', `The registry ${redacted(text)} ${cause}.`, remedy);
  if (/^http:\/\//i.test(text)) throw invalid('is a URL', 'Give its host and port alone, and add --plain-http.');
  const host = normalHost(text.replace(/^https:\/\//i, '').replace(/\/$/, ''));
  if (host === undefined)
    throw invalid('is not a host with an optional port', 'Give one such as registry.example:5000.');
  if (!looksLikeHost(host)) {
    throw invalid('would be read as a user of Docker Hub in an image’s name', `Add its port, as in ${host}:443.`);
  }
  return host;
}

export function formatReference({ registry, repository, tag, digest }: Reference): string {
  return `${registry}/${repository}${tag ? `:${tag}` : ''}${digest ? `@${digest}` : ''}`;
}

/** The reference by digest alone. */
export function pinnedTo(digest: string, { registry, repository }: Reference): string {
  return formatReference({ registry, repository, digest });
}

/** Undefined for a name that Docker takes though it is no reference, such as an image's ID. */
export function referenceOf(image: string): Reference | undefined {
  try {
    return parseReference(image);
  } catch {
    return undefined;
  }
}
