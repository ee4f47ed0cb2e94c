import { X509Certificate } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { createSecureContext } from 'node:tls';
import { z } from 'zod';
import { checkPrivacy } from '../../lib/client/trust.ts';
import { codeOf, EdgetideError, messageOf } from '../../lib/model/errors.ts';
import { LONGEST_NAME, matching, nameSchema, toNumber, wholeNumber } from '../../lib/model/fields.ts';
import { DEFAULT_ETCD_PREFIX, DEFAULT_LEASE_SECONDS } from '../../lib/model/leadership.ts';
import { quote, validate } from '../../lib/model/validate.ts';
import { isLoopback } from '../../lib/support/addresses.ts';
import type { EtcdAccess } from './etcd/gateway.ts';

const PREFIX_RULE = 'must be a path of letters, digits and the marks _ . -, such as /edgetide/';
const fileSchema = z.string('must name a file').min(1, 'must name a file').optional();

const settingsSchema = z.strictObject({
  // These three are checked apart, since an error here would quote a password.
  endpoints: z.unknown().optional(),
  advertiseUrl: z.unknown().optional(),
  password: z.unknown().optional(),
  // With its last slash, so that /a is no prefix of /ab.
  prefix: matching(/^(?=.{1,200}$)\/?([\w.-]+\/)*[\w.-]+\/?$/, PREFIX_RULE)
    .default(DEFAULT_ETCD_PREFIX)
    .transform((prefix) => prefix.replace(/\/?$/, '/')),
  name: nameSchema.optional(),
  lease: z
    .preprocess((given) => (Number.isNaN(toNumber(given)) ? given : toNumber(given)), wholeNumber(2, 300))
    .default(DEFAULT_LEASE_SECONDS),
  compaction: z.boolean('must be true or false').default(true),
  caFile: fileSchema,
  certFile: fileSchema,
  keyFile: fileSchema,
  user: z.string('must be text').min(1, 'must not be empty').optional(),
});
type Checked = z.output<typeof settingsSchema>;

/** The `edgetide.etcd` key of Node-RED's settings, unchecked. */
export type GivenEtcd = Partial<Record<keyof Checked, unknown>>;

export interface FailoverSettings {
  etcd: EtcdAccess & { prefix: string };
  name: string;
  leaseSeconds: number;
  /** Whether the leader compacts etcd while it holds nobody else's keys. */
  compacts: boolean;
  advertiseUrl?: string;
}

export function parseFailoverSettings(given: GivenEtcd): FailoverSettings {
  const subject = { name: 'The etcd configuration', remedy: 'Correct the flag, or `edgetide.etcd` in the settings.' };
  if (typeof given !== 'object' || Array.isArray(given)) {
    throw invalid(
      '`edgetide.etcd` in the settings is not a map.',
      "Write it as {endpoints: ['https://10.0.0.1:2379']}.",
    );
  }
  const checked = validate(settingsSchema, given, subject);
  const endpoints = endpointsOf(checked.endpoints);
  const { prefix, name = machineName(), lease, advertiseUrl } = checked;
  return {
    etcd: { endpoints, prefix, ...tlsOf(checked, endpoints), login: loginOf(checked) },
    name,
    leaseSeconds: lease,
    compacts: checked.compaction,
    advertiseUrl: advertiseUrl === undefined ? undefined : urlOf(advertiseUrl, '--advertise-url', 1880).href,
  };
}

/** Where the others reach this orchestrator. `listening` is its own URL, if that is known. */
export function advertisedUrl({ advertiseUrl, etcd }: FailoverSettings, listening?: string): string {
  const url = URL.parse(advertiseUrl ?? listening ?? '');
  if (!url || ['0.0.0.0', '[::]'].includes(url.hostname)) {
    const remedy = 'Give its URL with --advertise-url, or as `advertiseUrl` in the settings.';
    throw invalid('The other orchestrators need one address at which to reach this one.', remedy);
  }
  const remote = etcd.endpoints.find((endpoint) => !isLoopback(new URL(endpoint).hostname));
  if (remote && isLoopback(url.hostname)) {
    const problem = `etcd is at ${remote}, but orchestrators on other machines cannot reach this one at ${url.origin}.`;
    throw invalid(problem, 'Listen on an address that they can reach, with --address, or give --advertise-url.');
  }
  checkPrivacy(url, { plainHttp: process.env.EDGETIDE_PLAIN_HTTP === '1' });
  return url.href.replace(/\/+$/, '');
}

function invalid(problem: string, remedy: string): EdgetideError {
  return new EdgetideError('invalid', problem, remedy);
}

function machineName(): string {
  const [first = ''] = hostname().toLowerCase().split('.');
  const name = nameSchema.safeParse(first.replaceAll('_', '-').slice(0, LONGEST_NAME)).data;
  if (name) return name;
  throw invalid(`This machine’s name, ${quote(hostname())}, cannot name an orchestrator.`, 'Give one with --name.');
}

function urlOf(given: unknown, flag: string, usualPort: number): URL {
  const remedy = `Write it as https://10.0.0.1:${usualPort}.`;
  if (String(given).includes('@')) throw invalid(`A URL in ${flag} holds a user or a password.`, remedy);
  const url = typeof given === 'string' ? URL.parse(given) : null;
  if (url && /^https?:$/.test(url.protocol) && !url.search && !url.hash) return url;
  throw invalid(`${quote(given)} in ${flag} is not a plain http or https URL.`, remedy);
}

function endpointsOf(given: unknown): string[] {
  const listed = [given ?? []].flat().flatMap((item) => (typeof item === 'string' ? item.split(',') : [item]));
  const urls = listed.filter((item) => String(item).trim() !== '').map((item) => urlOf(item, '--etcd', 2379));
  if (urls.length === 0) {
    throw invalid('No member of etcd is named.', 'List their URLs with --etcd, or as `endpoints` in the settings.');
  }
  const withPath = urls.find(({ pathname }) => pathname !== '/');
  if (withPath)
    throw invalid(`${withPath.href} in --etcd has a path.`, 'Give the place of the keys with --etcd-prefix.');
  return [...new Set(urls.map(({ origin }) => origin))];
}

/** The password is no flag, since any user of the machine can read a command line. */
function loginOf({ user, password: given }: Checked): EtcdAccess['login'] {
  if (user === undefined && given === undefined) return undefined;
  const password = process.env.EDGETIDE_ETCD_PASSWORD || given;
  if (user && typeof password === 'string' && password) return { user, password };
  const remedy = 'Give --etcd-user and EDGETIDE_ETCD_PASSWORD, or `user` and `password` in the settings.';
  throw invalid('A login to etcd needs a user and a password.', remedy);
}

function tlsOf({ caFile, certFile, keyFile }: Checked, endpoints: string[]): Pick<EtcdAccess, 'ca' | 'cert' | 'key'> {
  const plain = endpoints.find((endpoint) => endpoint.startsWith('http:'));
  if (plain && (caFile ?? certFile ?? keyFile)) {
    throw invalid(`Certificates are given for etcd, but ${plain} has no TLS.`, 'Write its URL with https.');
  }
  if (!certFile !== !keyFile) {
    throw invalid('A client certificate for etcd needs its key.', 'Give both --etcd-cert and --etcd-key.');
  }
  const ca = caFile && readCertificate(caFile, '--etcd-ca');
  if (!certFile || !keyFile) return { ca };
  const pair = { cert: readCertificate(certFile, '--etcd-cert'), key: readText(keyFile, '--etcd-key') };
  try {
    createSecureContext(pair);
    return { ca, ...pair };
  } catch (error) {
    const problem = `${keyFile} is not the key of ${certFile} (${codeOf(error) ?? messageOf(error)}).`;
    throw invalid(problem, 'Give a matching pair in PEM, with no passphrase.');
  }
}

function readText(file: string, flag: string): string {
  try {
    const text = readFileSync(file, 'utf8');
    if (text) return text;
  } catch (error) {
    throw invalid(`Cannot read ${file} (${codeOf(error)}).`, `Correct ${flag}.`);
  }
  throw invalid(`${file} is empty.`, `Correct ${flag}.`);
}

function readCertificate(file: string, flag: string): string {
  const pem = readText(file, flag);
  try {
    new X509Certificate(pem);
    return pem;
  } catch {
    throw invalid(`${file} holds no certificate.`, `Give ${flag} a certificate in PEM.`);
  }
}
