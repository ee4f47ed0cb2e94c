import { codeOf, EdgetideError, messageOf } from '../lib/model/errors.ts';
import type { RegistryAccess } from '../lib/model/image.ts';

/** A failure that may pass by itself, so that a download tries again. */
export class PassingError extends EdgetideError {
  constructor(problem: string, remedy: string) {
    super('unavailable', problem, remedy);
  }
}

export function stopped(what: string, signal: AbortSignal): EdgetideError {
  const late = (signal.reason as Error | undefined)?.name === 'TimeoutError';
  return late
    ? new EdgetideError('unavailable', `${what} took too long.`, 'Check the registry and the network to it.')
    : new EdgetideError('unavailable', `${what} was cancelled.`, 'Start it again if it is still wanted.');
}

/** Why the connection to `host`, which is `registry` or a server that it named, failed. */
export function connectionFailure(error: unknown, registry: string, host: string = registry): EdgetideError {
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
    return unavailable(
      `has a certificate that is not valid now (${code})`,
      'Renew it, or correct this machine’s clock.',
    );
  }
  if (/CERT|UNABLE_TO_VERIFY|INVALID_CA/.test(code)) {
    const remedy = `Name its authority with \`${login} --ca-file FILE\`.`;
    return unavailable(`has a certificate that is not trusted (${code})`, remedy);
  }
  const problem =
    code === 'ECONNRESET' || code === 'EPIPE'
      ? 'cut the connection'
      : `cannot be reached (${code || messageOf(error)})`;
  return new PassingError(`${who} ${problem}.`, 'Check that it is running, and the network to it.');
}

export interface Refusal {
  registry: string;
  access: RegistryAccess;
  /** What was asked for: "the image web:1". */
  what: string;
  status: number;
  body: string;
}

/** What an answer other than success means. */
export function refusal({ registry, access, what, status, body }: Refusal): EdgetideError {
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
    return new PassingError(problem, 'Try again later, or look at the registry’s log and free space.');
  }
  return new EdgetideError(
    'invalid',
    problem,
    'Check that it is an OCI registry that allows this, and look at its log.',
  );
}

/** The registry's own words, unless they repeat the password. */
function reasonIn(body: string, { username, password }: RegistryAccess): string {
  let message: unknown;
  try {
    message = JSON.parse(body).errors[0].message;
  } catch {
    return '';
  }
  if (typeof message !== 'string') return '';
  const secrets = password ? [password, Buffer.from(`${username}:${password}`).toString('base64')] : [];
  if (secrets.some((secret) => message.includes(secret))) return '';
  return ` (${message.replace(/[^ -~]+/g, ' ').slice(0, 200)})`;
}
