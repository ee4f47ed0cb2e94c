import { X509Certificate } from 'node:crypto';
import type { RequestOptions } from 'node:https';
import { checkServerIdentity } from 'node:tls';
import { codeOf, EdgetideError } from '../model/errors.ts';
import { isLoopback } from '../support/addresses.ts';

export interface Trust {
  /** In PEM: the orchestrator's own certificate, or its authority's, or those of several. It replaces the usual authorities. */
  certificate?: string;
  /** The network is private, as with WireGuard, so secrets may cross it without TLS. */
  plainHttp?: boolean;
}

export function checkPrivacy(url: URL, { plainHttp }: Trust): void {
  if (url.protocol === 'https:' || plainHttp || isLoopback(url.hostname)) return;
  const problem = `Edgetide will not send a token or a secret to ${url.host} by plain HTTP.`;
  const remedy =
    'Use https (`edgetide start --tls`) or an `ssh -L` tunnel. On a private network, such as WireGuard, set EDGETIDE_PLAIN_HTTP=1.';
  throw new EdgetideError('invalid', problem, remedy);
}

export function tlsOptions({
  certificate,
}: Trust): Pick<RequestOptions, 'ca' | 'allowPartialTrustChain' | 'checkServerIdentity'> {
  if (!certificate) return {};
  const given = certificate.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? [certificate];
  const fingerprints = given.map((pem) => new X509Certificate(pem).fingerprint256);
  return {
    ca: certificate,
    allowPartialTrustChain: true,
    // The very certificate that was given needs no matching name, so it also works through NAT or a tunnel.
    checkServerIdentity: (host, peer) =>
      fingerprints.includes(peer.fingerprint256) ? undefined : checkServerIdentity(host, peer),
  };
}

export function distrust(error: unknown, url: string): EdgetideError | undefined {
  const code = codeOf(error) ?? '';
  if (!/CERT|UNABLE_TO_VERIFY/.test(code)) return undefined;
  const remedy = 'Copy certificate.pem from the orchestrator’s data directory, and name the copy in EDGETIDE_CERT.';
  return new EdgetideError('unauthorized', `The certificate at ${url} is not trusted (${code}).`, remedy);
}
