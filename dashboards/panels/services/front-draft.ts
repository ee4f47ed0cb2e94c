import type { Service } from '../../../lib/model/service.ts';

export type FrontField = 'hostnames' | 'protocol' | 'tls' | 'certificate' | 'key' | 'proxyProtocol';

/** How clients come in, as typed or chosen. Empty stands for a field that is not set. */
export type FrontDraft = Record<FrontField, string>;

type Front = Pick<Service, 'hostnames' | 'protocol' | 'tls' | 'proxyProtocol'>;

export const SUPPLIED = 'supplied';

export function frontDraftOf({ hostnames = [], protocol, tls, proxyProtocol }: Front): FrontDraft {
  const supplied = typeof tls === 'object' ? tls : undefined;
  return {
    hostnames: hostnames.join(', '),
    protocol: protocol ?? '',
    tls: typeof tls === 'object' ? SUPPLIED : (tls ?? ''),
    certificate: supplied?.certificate.secret ?? '',
    key: supplied?.key.secret ?? '',
    proxyProtocol: String(proxyProtocol ?? ''),
  };
}

/** Not yet checked. */
export function frontIn({ hostnames, protocol, tls, certificate, key, proxyProtocol }: FrontDraft): object {
  const names = hostnames.split(/[\s,]+/).filter(Boolean);
  const supplied = { certificate: { secret: certificate.trim() }, key: { secret: key.trim() } };
  return {
    hostnames: names.length > 0 ? names : undefined,
    protocol: protocol || undefined,
    tls: tls === SUPPLIED ? supplied : tls || undefined,
    proxyProtocol: proxyProtocol ? proxyProtocol === 'true' : undefined,
  };
}

/** The field that shows a fault at that path of a service. */
export function frontFieldAt([first, second]: string[]): FrontField | undefined {
  if (first === 'tls' && (second === 'certificate' || second === 'key')) return second;
  return (['hostnames', 'protocol', 'tls', 'proxyProtocol'] as const).find((field) => field === first);
}
