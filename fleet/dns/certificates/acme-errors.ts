import { ORDER_LIMIT_MS } from '../../../lib/model/certificate.ts';
import { EdgetideError, messageOf } from '../../../lib/model/errors.ts';

const LONGEST_DETAIL = 400;
const DELEGATION =
  'Check that the zone is delegated to this name server, and that port 53 reaches it: `edgetide doctor` does.';
const BINDING = 'Give the ID and key that it issued to you, with `--acme-eab-id` and EDGETIDE_ACME_EAB_KEY.';
const TRANSIENT = 'If it lasts, look at the authority’s status page.';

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
    serverInternal: TRANSIENT,
    badNonce: TRANSIENT,
  }),
);

/** An order's failure. `retryAfter` is how long the authority asked us to wait, in milliseconds. */
export class AcmeError extends EdgetideError {
  readonly retryAfter: number;
  /** ACME's name for it, if the authority gave one. */
  readonly type: string | undefined;

  constructor(problem: string, remedy: string, retryAfter = 0, type?: string) {
    super('unavailable', problem, remedy);
    this.retryAfter = retryAfter;
    this.type = type;
  }
}

/** Makes an authority's text safe for one line of a terminal or log. */
function oneLine(text: string): string {
  const line = text.replace(/[\p{C}\s]+/gu, ' ').trim();
  return line.length > LONGEST_DETAIL ? `${line.slice(0, LONGEST_DETAIL)}…` : line.replace(/\.$/, '');
}

function readProblem(document: unknown): { type: string; detail: string } {
  const { type, detail } = Object(document) as Record<string, unknown>;
  return {
    type: typeof type === 'string' ? type.replace(/.*:/s, '') : '',
    detail: oneLine(typeof detail === 'string' ? detail : 'it gave no reason'),
  };
}

/** `document` is the body of the answer, which should be a problem document. */
export function refusedRequest(host: string, status: number, document: unknown, retryAfter: number): AcmeError {
  const { type, detail } = readProblem(document);
  const otherwise = status >= 500 || status === 429 ? TRANSIENT : 'Check the ACME settings.';
  return new AcmeError(`${host} answered ${status}: ${detail}.`, REMEDIES.get(type) ?? otherwise, retryAfter, type);
}

export function refusedName(host: string, name: string, document: unknown): AcmeError {
  const { type, detail } = readProblem(document);
  return new AcmeError(`${host} could not validate ${oneLine(name)}: ${detail}.`, REMEDIES.get(type) ?? DELEGATION);
}

export function unreached(host: string, cause: string): AcmeError {
  const remedy = /CERT|SIGNATURE/.test(cause)
    ? 'For a private authority, give its root certificate with `--acme-ca`.'
    : 'Check that this machine can reach it, and `--acme-directory`.';
  return new AcmeError(`Cannot reach ${host} (${oneLine(cause)}).`, remedy);
}

/** Explains whatever ended an order with the authority at `host`. */
export function orderError(error: unknown, host: string, isOverdue: boolean): AcmeError {
  if (error instanceof AcmeError) return error;
  if (error instanceof EdgetideError) return new AcmeError(error.problem, error.remedy);
  if (isOverdue) {
    const remedy = 'Check with `edgetide doctor` that it can reach the name server.';
    return new AcmeError(`${host} did not finish the order in ${ORDER_LIMIT_MS / 1000} s.`, remedy);
  }
  const remedy = 'Check that `--acme-directory` is the URL of an ACME directory.';
  return new AcmeError(`The order from ${host} broke off: ${oneLine(messageOf(error))}.`, remedy);
}
