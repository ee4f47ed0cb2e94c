import ipaddr from 'ipaddr.js';
import { EdgetideError } from '../../../lib/model/errors.ts';
import { isInZones } from '../../../lib/model/record-value.ts';
import type { CertificateEntry } from '../../state/index.ts';
import { leafOf } from './pem.ts';
import type { AcmeSettings } from './settings.ts';
import { STAGING } from './settings.ts';

/** Names that nobody can own: RFC 2606, 6762, 8375 and 9476, and those that ICANN withholds or that homes use. */
const RESERVED = [
  ...['test', 'example', 'invalid', 'localhost', 'local', 'internal', 'alt', 'home', 'corp', 'lan'],
  ...['home.arpa', 'example.com', 'example.net', 'example.org'],
];
const LETS_ENCRYPT = 'letsencrypt.org';

interface ZoneView {
  zones: readonly string[];
  /** The values of the name's own CAA records that have the tag `issue`. Undefined if it has no CAA record. */
  issuersAt(name: string): string[] | undefined;
}

/** An authority counts as public unless its address or its own root certificate shows otherwise. */
function isPublic({ directory, ca }: AcmeSettings): boolean {
  const host = new URL(directory).hostname.replace(/^\[|\]$|\.$/g, '');
  if (isInZones([LETS_ENCRYPT], host)) return true;
  if (ca) return false;
  if (ipaddr.isValid(host)) return ipaddr.process(host).range() === 'unicast';
  return host.includes('.') && !isInZones(RESERVED, host);
}

export function outsideZones(names: readonly string[], zones: readonly string[]): EdgetideError | undefined {
  const outside = names.find((name) => !isInZones(zones, name));
  if (!outside) return undefined;
  const problem = `${outside} is outside the zone ${zones.join(' and ')}, where \`tls: auto\` proves its names.`;
  return new EdgetideError('invalid', problem, 'Use a name in the zone, change `--zone`, or supply a certificate.');
}

function reservedDomain(names: readonly string[], settings: AcmeSettings): EdgetideError | undefined {
  const name = names.find((each) => isInZones(RESERVED, each));
  if (!name || !isPublic(settings)) return undefined;
  const remedy =
    'Give `--zone` a domain of your own, name a private authority with `--acme-directory` and `--acme-ca`, or supply a certificate.';
  return new EdgetideError(
    'invalid',
    `No public authority certifies ${name}, since its domain is reservedDomain.`,
    remedy,
  );
}

/** The nearest name with CAA records decides (RFC 8659). Only Let's Encrypt's name in them is known here. */
function forbiddenByCaa(name: string, { directory }: AcmeSettings, view: ZoneView): EdgetideError | undefined {
  const labels = name.split('.');
  const ancestors = labels.map((_, index) => labels.slice(index).join('.'));
  const holder = ancestors.find((each) => isInZones(view.zones, each) && view.issuersAt(each));
  const values = holder ? (view.issuersAt(holder) ?? []) : [];
  const issuers = values.map((value) => value.replace(/;.*/s, '').trim().toLowerCase());
  const identity = isInZones([LETS_ENCRYPT], new URL(directory).hostname) ? LETS_ENCRYPT : undefined;
  if (issuers.length === 0 || issuers.some((issuer) => (identity ? issuer === identity : issuer !== '')))
    return undefined;
  const remedy = `Add a CAA record there with the value \`0 issue "${identity ?? 'THE AUTHORITY’S DOMAIN'}"\`.`;
  return new EdgetideError('invalid', `The CAA records of ${holder} forbid the authority to certify ${name}.`, remedy);
}

function termsNotAgreed({ agree, directory }: AcmeSettings): EdgetideError | undefined {
  if (agree) return undefined;
  const { hostname } = new URL(directory);
  const whose = isInZones([LETS_ENCRYPT], hostname) ? 'Let’s Encrypt (https://letsencrypt.org/repository/)' : hostname;
  const remedy =
    'To agree, start Edgetide with `--acme-agree`, or set `edgetide: {acme: {agree: true}}` in settings.js.';
  return new EdgetideError('invalid', `No certificate is ordered until you agree to the terms of ${whose}.`, remedy);
}

/** Returns why the authority must not be asked for these names, if there is a reason. */
export function obstacleTo(names: string[], settings: AcmeSettings, view: ZoneView): EdgetideError | undefined {
  return (
    outsideZones(names, view.zones) ??
    reservedDomain(names, settings) ??
    termsNotAgreed(settings) ??
    names.map((name) => forbiddenByCaa(name, settings, view)).find(Boolean)
  );
}

/** Trying out `staging` for one new service must not take HTTPS from the services that have it. */
export function stagingObstacle(
  { directory }: AcmeSettings,
  { issued, supplied }: CertificateEntry,
  now: number,
): EdgetideError | undefined {
  if (directory !== STAGING) return undefined;
  const trusted = supplied ?? (issued?.directory === STAGING ? undefined : issued?.pair);
  if (!trusted || leafOf(trusted).facts.notAfter < now) return undefined;
  const problem = 'Its certificate is kept and not renewed, since no browser trusts one from the staging authority.';
  return new EdgetideError('conflict', problem, 'Start Edgetide without `--acme-directory staging`.');
}
