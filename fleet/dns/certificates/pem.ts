import { createPrivateKey, generateKeyPairSync, type KeyObject, X509Certificate } from 'node:crypto';
import type { CertificateFacts } from '../../../lib/model/certificate.ts';
import { EdgetideError } from '../../../lib/model/errors.ts';
import type { KeyPair } from '../../../lib/model/ingress.ts';

const MOST_CERTIFICATES = 10;
const LEAST_RSA_BITS = 2048;
const CURVES = ['prime256v1', 'secp384r1', 'secp521r1'];
const CERTIFICATE = /-----BEGIN CERTIFICATE-----[^-]*(-----END CERTIFICATE-----)?/g;

/** The service's own certificate, then its issuers'. */
export type Chain = [X509Certificate, ...X509Certificate[]];

/** `source` begins a sentence: "The secret web-crt". No error quotes the text, which may hold a key. */
export function readChain(pem: string, source: string): Chain {
  const remedy = 'Give the whole chain in PEM, the server’s certificate first.';
  const refuse = (problem: string): EdgetideError => new EdgetideError('invalid', `${source} ${problem}.`, remedy);
  const blocks = pem.match(CERTIFICATE) ?? [];
  if (blocks.length > MOST_CERTIFICATES) throw refuse(`holds more than ${MOST_CERTIFICATES} certificates`);
  const [leaf, ...issuers] = blocks.map((block) => {
    try {
      return new X509Certificate(block);
    } catch {
      throw refuse('holds a certificate that is damaged or cut short');
    }
  });
  if (!leaf) throw refuse('holds no certificate');
  return [leaf, ...issuers];
}

function isServable({ asymmetricKeyType: type, asymmetricKeyDetails: details = {} }: KeyObject): boolean {
  if (type === 'rsa') return (details.modulusLength ?? 0) >= LEAST_RSA_BITS;
  return type === 'ec' && CURVES.includes(details.namedCurve ?? '');
}

export function readKey(pem: string, source: string): KeyObject {
  if (/ENCRYPTED PRIVATE KEY|Proc-Type: 4,ENCRYPTED/.test(pem)) {
    const remedy = 'Take it off with `openssl pkey -in KEY`.';
    throw new EdgetideError('invalid', `${source} holds a key that has a passphrase.`, remedy);
  }
  let key: KeyObject;
  try {
    key = createPrivateKey(pem);
  } catch {
    throw new EdgetideError('invalid', `${source} holds no private key.`, 'Give the certificate’s key in PEM.');
  }
  if (isServable(key)) return key;
  const remedy = `Use RSA of at least ${LEAST_RSA_BITS} bits, or ECDSA on P-256, P-384 or P-521.`;
  throw new EdgetideError('invalid', `${source} holds a kind of key that clients refuse.`, remedy);
}

/**
 * Encodes the pair anew, so that nothing else in the user's text reaches a host. Undefined if the key does not match.
 */
export function pairOf(chain: Chain, key: KeyObject): KeyPair | undefined {
  if (!chain[0].checkPrivateKey(key)) return undefined;
  return { chain: chain.map(String).join(''), key: String(key.export({ type: 'pkcs8', format: 'pem' })) };
}

/** Returns the names that are not covered, by the rules of browsers, which ignore the subject's common name. */
export function namesMissing(leaf: X509Certificate, names: readonly string[]): string[] {
  return names.filter((name) => !leaf.checkHost(name, { subject: 'never', partialWildcards: false }));
}

export function factsOf(leaf: X509Certificate): CertificateFacts {
  const issuer = leaf.issuer ?? '';
  const [organization, name] = ['O', 'CN'].map((field) => new RegExp(`^${field}=(.*)$`, 'm').exec(issuer)?.[1]);
  return {
    names: (leaf.subjectAltName ?? '').split(', ').flatMap((entry) => /^DNS:([\w*.-]+)$/.exec(entry)?.[1] ?? []),
    issuer: [organization, name].filter(Boolean).join(' ') || 'unknown',
    serial: leaf.serialNumber,
    notBefore: leaf.validFromDate.getTime(),
    notAfter: leaf.validToDate.getTime(),
  };
}

const leaves = new WeakMap<KeyPair, { leaf: X509Certificate; facts: CertificateFacts }>();

/** Parses a pair's own certificate. Cached, since every review and status asks. */
export function leafOf(pair: KeyPair): { leaf: X509Certificate; facts: CertificateFacts } {
  let known = leaves.get(pair);
  if (!known) {
    const leaf = new X509Certificate(pair.chain);
    known = { leaf, facts: factsOf(leaf) };
    leaves.set(pair, known);
  }
  return known;
}

/** ECDSA on P-256, which every authority and client takes. */
export function newKey(): string {
  return String(generateKeyPairSync('ec', { namedCurve: 'P-256' }).privateKey.export({ type: 'pkcs8', format: 'pem' }));
}
