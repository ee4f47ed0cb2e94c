import { codeOf, EdgetideError, messageOf } from '../lib/model/errors.ts';
import type { RegistryAccess } from '../lib/model/image.ts';
import { parseOrNothing } from '../lib/support/parse-json.ts';

/** A failure that may go away by itself, so a download retries it. */
export class TransientError extends EdgetideError {
  constructor(problem: string, remedy: string) {
    super('unavailable', problem, remedy);
  }
}

export function abortError(what: string, signal: AbortSignal): EdgetideError {
  const late = (signal.reason as Error | undefined)?.name === 'TimeoutError';
  return late
    ? new EdgetideError('unavailable', `${what} took too long.`, 'Check the registry and the network to it.')
    : new EdgetideError('unavailable', `${what} was cancelled.`, 'Start it again if it is still wanted.');
}

/** The error for a failed connection to `host`, which is `registry` or a server that it named. */
export function connectionError(error: unknown, registry: string, host: string): EdgetideError {
  if (error instanceof EdgetideError) return error;
  const who = host === registry ? `The registry ${registry}` : `The server ${host}, which ${registry} relies on,`;
  const login = `edgetide registry login ${registry}`;
  const code = codeOf(error) ?? '';
  const unavailable = (problem: string, remedy: string): EdgetideError =>
    new EdgetideError('unavailable', `${who} ${problem}.`, remedy);

  if (/wrong version number|packet length too long/.test(messageOf(error))) {
    return unavailable('does not speak TLS', `If you trust the network to it, run \`${login} --plain-http\`.`);
  }
  if (code === 'ERR_TLS_CERT_ALTNAME_INVALID') {
    return unavailable('has a certificate for another name', 'Use a name that the certificate lists, or reissue it.');
  }
  if (code === 'CERT_HAS_EXPIRED' || code === 'CERT_NOT_YET_VALID') {
    const remedy = 'Renew it, or correct this machine’s clock.';
    return unavailable(`has a certificate that is not valid now (${code})`, remedy);
  }
  if (/CERT|UNABLE_TO_VERIFY|INVALID_CA/.test(code)) {
    const remedy = `Name its authority with \`${login} --ca-file FILE\`.`;
    return unavailable(`has a certificate that is not trusted (${code})`, remedy);
  }
  const problem =
    code === 'ECONNRESET' || code === 'EPIPE'
      ? 'cut the connection'
      : `cannot be reached (${code || messageOf(error)})`;
  return new TransientError(`${who} ${problem}.`, 'Check that it is running, and the network to it.');
}

/** The error for a status other than success. `what` is what was asked for: "the image web:1". */
export function statusError(
  registry: string,
  access: RegistryAccess,
  what: string,
  status: number,
  body: string,
): EdgetideError {
  const who = `The registry ${registry}`;
  const login = `edgetide registry login ${registry}`;
  if (status === 401 || status === 403) {
    const problem = access.username
      ? `${who} refuses ${access.username} access to ${what}.`
      : `${who} needs a login for ${what}.`;
    const remedy = `Check the name, and run \`${login} --username USER\` with a user and password that have the right.`;
    return new EdgetideError('unauthorized', problem, remedy);
  }
  if (status === 404) {
    const remedy = `Check the name; \`edgetide image ls ${registry}\` shows what it has.`;
    return new EdgetideError('not-found', `${who} does not have ${what}.`, remedy);
  }
  if (status === 400 && access.plainHttp && /HTTPS/.test(body)) {
    return new EdgetideError('unavailable', `${who} speaks only TLS.`, `Run \`${login}\` without --plain-http.`);
  }
  const problem = `${who} answered ${status}${reasonIn(body, access)} for ${what}.`;
  if (status >= 500 || status === 408 || status === 429) {
    return new TransientError(problem, 'Try again later, or look at the registry’s log and free space.');
  }
  const remedy = 'Check that it is an OCI registry that allows this, and look at its log.';
  return new EdgetideError('invalid', problem, remedy);
}

/** Returns the registry's own error message, unless it repeats the password. */
function reasonIn(body: string, { username, password }: RegistryAccess): string {
  const message: unknown = Object(parseOrNothing(body)).errors?.[0]?.message;
  if (typeof message !== 'string') return '';
  const secrets = password ? [password, Buffer.from(`${username}:${password}`).toString('base64')] : [];
  if (secrets.some((secret) => message.includes(secret))) return '';
  return ` (${message.replace(/[^ -~]+/g, ' ').slice(0, 200)})`;
}

/** For `catch`, where something may well be absent. */
export function ignoreNotFound(error: unknown): undefined {
  if (!(error instanceof EdgetideError && error.kind === 'not-found')) throw error;
}

/** For `catch`: returns an error that concerns one image or list, and throws one that concerns the whole registry. */
export function rethrowOutage(error: unknown): EdgetideError {
  if (error instanceof EdgetideError && error.kind !== 'unavailable') return error;
  throw error;
}
