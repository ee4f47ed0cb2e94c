import { momentText } from '../../../lib/model/certificate.ts';
import { EdgetideError, messageOf } from '../../../lib/model/errors.ts';
import { type KeyPair, namesServed, type ServiceIngress } from '../../../lib/model/ingress.ts';
import type { Catalogue, SecretEntry } from '../../state/index.ts';
import { type Chain, factsOf, leafOf, namesMissing, pairOf, readChain, readKey } from './pem.ts';
import { expiresSoon } from './schedule.ts';

const CLOCK_TOLERANCE_MS = 5 * 60_000;

export type Supplier = ServiceIngress & { tls: Exclude<ServiceIngress['tls'], 'auto' | undefined> };
type Secrets = Catalogue['secrets'];
type Reading = { pair: KeyPair; error?: undefined } | { pair?: undefined; error: unknown };

export function isSupplier<Given extends ServiceIngress>(service: Given): service is Given & Supplier {
  return typeof service.tls === 'object';
}

export function tlsSecretsOf(service: ServiceIngress): string[] {
  return isSupplier(service) ? [service.tls.certificate.secret, service.tls.key.secret] : [];
}

function textOf(name: string, secrets: Secrets): string {
  const secret = secrets.get(name);
  if (secret) return Buffer.from(secret.base64, 'base64').toString();
  const remedy = `Run \`edgetide secret set ${name} --file FILE\` first.`;
  throw new EdgetideError('invalid', `There is no secret ${name}.`, remedy);
}

function mismatch({ tls: { certificate, key } }: Supplier): EdgetideError {
  const problem = `The key in the secret ${key.secret} is not that of the first certificate in ${certificate.secret}.`;
  return new EdgetideError('invalid', problem, 'Set whichever is out of date with `edgetide secret set`.');
}

function readPair(service: Supplier, secrets: Secrets): KeyPair {
  const { certificate, key } = service.tls;
  const chain = readChain(textOf(certificate.secret, secrets), `The secret ${certificate.secret}`);
  const pair = pairOf(chain, readKey(textOf(key.secret, secrets), `The secret ${key.secret}`));
  if (pair) return pair;
  throw mismatch(service);
}

const readings = new WeakMap<SecretEntry, WeakMap<SecretEntry, Reading>>();

/** Returns the key pair in the service's secrets, or why there is none. The same secrets give the same object. */
export function readSupplied(service: Supplier, secrets: Secrets): Reading {
  const [certificate, key] = tlsSecretsOf(service).map((name) => secrets.get(name));
  let reading = certificate && key && readings.get(certificate)?.get(key);
  if (reading) return reading;
  try {
    reading = { pair: readPair(service, secrets) };
  } catch (error) {
    reading = { error };
  }
  if (certificate && key) readings.set(certificate, (readings.get(certificate) ?? new WeakMap()).set(key, reading));
  return reading;
}

/** Checks dates and names. A service with `hostnames` needs only those covered, and not its own name in the zone. */
function checkFit(leaf: Chain[0], service: Supplier, zones: readonly string[], now: number): void {
  const { names, notBefore, notAfter } = factsOf(leaf);
  const subject = `The certificate in the secret ${service.tls.certificate.secret}`;
  const refuse = (problem: string, remedy: string): EdgetideError =>
    new EdgetideError('invalid', `${subject} ${problem}.`, remedy);
  if (notAfter <= now) throw refuse(`expired on ${momentText(notAfter)}`, 'Set a new one, or use `tls: auto`.');
  if (notBefore > now + CLOCK_TOLERANCE_MS) {
    throw refuse(`is not valid until ${momentText(notBefore)}`, 'Set it then, or correct this machine’s clock.');
  }
  const missing = namesMissing(leaf, service.hostnames?.length ? service.hostnames : namesServed(service, zones));
  if (missing.length === 0) return;
  const covered = names.length > 0 ? `is for ${names.slice(0, 5).join(', ')}` : 'has no DNS name in its subjectAltName';
  const remedy = `Use one that does, or change the \`hostnames\` of ${service.name}.`;
  throw refuse(`${covered}, and does not cover ${missing.join(', ')}`, remedy);
}

export function checkSupplied(service: Supplier, secrets: Secrets, zones: readonly string[], now: number): KeyPair {
  const { pair, error } = readSupplied(service, secrets);
  if (!pair) throw error;
  checkFit(leafOf(pair).leaf, service, zones, now);
  return pair;
}

/** Checks a new value for a TLS secret. It need not match the other secret, or the two could never be replaced. */
export function checkNewSecret(service: Supplier, name: string, text: string, zones: string[], now: number): void {
  const source = `The new value of ${name}, which ${service.name} uses for TLS,`;
  const chain = service.tls.certificate.secret === name ? readChain(text, source) : undefined;
  const key = service.tls.key.secret === name ? readKey(text, source) : undefined;
  if (chain && key && !pairOf(chain, key)) throw mismatch(service);
  if (chain) checkFit(chain[0], service, zones, now);
}

export function suppliedProblem(service: Supplier, secrets: Secrets, now: number): string | undefined {
  const { pair, error } = readSupplied(service, secrets);
  if (!pair) return messageOf(error);
  const { facts } = leafOf(pair);
  if (!expiresSoon(facts, now)) return undefined;
  const remedy = `Set a new one with \`edgetide secret set ${service.tls.certificate.secret} --file FILE\`.`;
  return `The supplied certificate ${facts.notAfter <= now ? 'has expired' : 'expires soon'}. ${remedy}`;
}
