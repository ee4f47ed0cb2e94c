import { EdgetideError } from '../../../lib/model/errors.ts';

const LONGEST_DETAIL = 400;
const DELEGATION =
  'Check that the zone is delegated to this name server, and that port 53 reaches it: `edgetide doctor` does.';
const BINDING = 'Give the ID and key that it issued to you, with `--acme-eab-id` and EDGETIDE_ACME_EAB_KEY.';
const PASSING = 'If it lasts, look at the authority’s status page.';

/** By the error types of RFC 8555, section 6.7. */
const REMEDIES = new Map(
  Object.entries({
    dns: DELEGATION,
    connection: DELEGATION,
    incorrectResponse: DELEGATION,
    caa: 'Add a CAA record that allows this authority, here or in the parent zone.',
    rateLimited: 'Wait, and make trials with `--acme-directory staging`.',
    rejectedIdentifier: 'Take that name out of the service, or supply a certificate.',
    externalAccountRequired: BINDING,
    invalidContact: 'Correct `--acme-email`.',
    unsupportedContact: 'Correct `--acme-email`.',
    userActionRequired: 'Do what it asks, then run `edgetide certificate renew`.',
    serverInternal: PASSING,
    badNonce: PASSING,
  }),
);

/** An order's failure, with how long the authority asked to be left alone, in milliseconds. */
export class Refusal extends EdgetideError {
  readonly retryAfter: number;
  /** ACME's name for it, if the authority gave one. */
  readonly type: string | undefined;

  constructor(problem: string, remedy: string, retryAfter = 0, type?: string) {
    super('unavailable', problem, remedy);
    this.retryAfter = retryAfter;
    this.type = type;
  }
}

/** Another party's words, made fit for one line of a terminal or log. */
export function oneLine(text: string): string {
  const line = text.replace(/[\p{C}\s]+/gu, ' ').trim();
  return line.length > LONGEST_DETAIL ? `${line.slice(0, LONGEST_DETAIL)}…` : line.replace(/\.$/, '');
}

function wordsOf(document: unknown): { type: string; detail: string } {
  const { type, detail } = Object(document) as Record<string, unknown>;
  return {
    type: typeof type === 'string' ? type.replace(/.*:/s, '') : '',
    detail: oneLine(typeof detail === 'string' ? detail : 'it gave no reason'),
  };
}

/** `document` is the body of the answer, which should be a problem document. */
export function refusedRequest(host: string, status: number, document: unknown, retryAfter: number): Refusal {
  const { type, detail } = wordsOf(document);
  const otherwise = status >= 500 || status === 429 ? PASSING : 'Check the ACME settings.';
  return new Refusal(`${host} answered ${status}: ${detail}.`, REMEDIES.get(type) ?? otherwise, retryAfter, type);
}

export function refusedName(host: string, name: string, document: unknown): Refusal {
  const { type, detail } = wordsOf(document);
  return new Refusal(`${host} could not validate ${oneLine(name)}: ${detail}.`, REMEDIES.get(type) ?? DELEGATION);
}

export function unreached(host: string, cause: string): Refusal {
  const remedy = /CERT|SIGNATURE/.test(cause)
    ? 'For a private authority, give its root certificate with `--acme-ca`.'
    : 'Check that this machine can reach it, and `--acme-directory`.';
  return new Refusal(`Cannot reach ${host} (${oneLine(cause)}).`, remedy);
}
