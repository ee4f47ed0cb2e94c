import type { CertificateStatus } from '../../model/certificate.ts';
import type { FleetEvent } from '../../model/events.ts';

type Change = Extract<FleetEvent, { type: 'certificate' }>['change'];

/** What is worth an event between two looks at a service's certificate. */
export function changeBetween(before: CertificateStatus | undefined, after: CertificateStatus): Change | undefined {
  if (after.serving && after.serving.serial !== before?.serving?.serial) return 'new';
  if (after.state === 'expired' && before?.state !== 'expired') return 'expired';
  if (after.problem === before?.problem && after.failures === (before?.failures ?? 0)) return undefined;
  return after.problem ? 'problem' : 'mended';
}
