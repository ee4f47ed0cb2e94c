import { z } from 'zod';

/** An order that takes longer has failed. */
export const ORDER_LIMIT_MS = 120_000;

const timeSchema = z.number().describe('In Unix milliseconds');

/** The public facts of a certificate. The API gives nothing more. */
const certificateFactsSchema = z.object({
  names: z.array(z.string()),
  issuer: z.string(),
  serial: z.string(),
  notBefore: timeSchema,
  notAfter: timeSchema,
});
export type CertificateFacts = z.output<typeof certificateFactsSchema>;

export const certificateStatusSchema = z.object({
  service: z.string(),
  source: z.enum(['auto', 'supplied']),
  state: z.enum(['none', 'valid', 'expired']).describe('Of the one that is served'),
  serving: certificateFactsSchema.optional(),
  ordering: z.boolean().describe('The authority is being asked now'),
  nextOrderAt: z.number().optional().describe('When it will next be asked, in Unix milliseconds'),
  failures: z.int().describe('Orders that have failed in a row'),
  problem: z.string().optional().describe('What needs the owner, with its remedy'),
});
export type CertificateStatus = z.output<typeof certificateStatusSchema>;

/** Formats a time in UTC, since the orchestrator and its reader may be in different time zones. */
export function momentText(time: number): string {
  return `${new Date(time).toISOString().slice(0, 16).replace('T', ' ')} UTC`;
}

/** Describes the certificate that is served and the next order, without any problem. */
export function certificateText(status: CertificateStatus): string {
  const { service, state, serving, ordering, nextOrderAt, failures } = status;
  const term = state === 'expired' ? 'expired on' : 'is valid until';
  const served = serving
    ? `The certificate from ${serving.issuer} ${term} ${momentText(serving.notAfter)}.`
    : 'There is no certificate yet, so HTTPS does not work.';
  if (ordering) return `${served} One is being ordered.`;
  if (nextOrderAt === undefined) return served;
  const sooner = `or sooner with \`edgetide certificate renew ${service}\``;
  if (failures > 0) return `${served} The next try is at ${momentText(nextOrderAt)}, ${sooner}.`;
  return serving ? `${served} It renews on ${momentText(nextOrderAt)}.` : `${served} One is about to be ordered.`;
}

/** Returns what the owner must attend to, if anything. Its tone is `danger` once clients are affected. */
export function certificateTrouble(
  status: CertificateStatus,
): { tone: 'danger' | 'warning'; text: string } | undefined {
  if (!status.problem && status.state !== 'expired') return undefined;
  const text = [status.problem, certificateText(status)].filter(Boolean).join(' ');
  return { tone: status.state === 'valid' ? 'warning' : 'danger', text };
}
