import { ServerResponse, STATUS_CODES } from 'node:http';
import type { Duplex } from 'node:stream';
import { errorResponse } from '../../lib/model/error-wire.ts';
import { EdgetideError } from '../../lib/model/errors.ts';

/** An error that refuses a request, with its HTTP status and headers. */
export class Refusal extends EdgetideError {
  readonly status: number;
  readonly headers: Record<string, string>;

  constructor(status: number, { kind, problem, remedy }: EdgetideError, headers: Record<string, string> = {}) {
    super(kind, problem, remedy);
    this.status = status;
    this.headers = headers;
  }
}

/** With `prompt`, a browser asks its user for a password. */
export function loginNeeded({ hadToken = false, prompt = true }): Refusal {
  const problem = `The orchestrator ${hadToken ? 'does not know that token' : 'needs a login'}.`;
  const remedy = 'Set EDGETIDE_TOKEN to one from `edgetide token create`, or log in with a browser.';
  const challenge = prompt ? 'Basic realm="Edgetide", charset="UTF-8"' : 'Bearer realm="Edgetide"';
  return new Refusal(401, new EdgetideError('unauthorized', problem, remedy), { 'www-authenticate': challenge });
}

export function sentToForm(location: string): Refusal {
  return new Refusal(302, loginNeeded({}), { location, 'cache-control': 'no-store' });
}

export function ownerOnlyRefusal(hadToken: boolean): Refusal {
  if (hadToken) return loginNeeded({ hadToken, prompt: false });
  const problem = 'The orchestrator has no login, so it answers only the Linux account that runs it.';
  const remedy =
    'Set EDGETIDE_TOKEN to one from its owner’s `edgetide token create`. A browser needs `edgetide login set`.';
  const headers = { 'www-authenticate': 'Bearer realm="Edgetide"' };
  return new Refusal(401, new EdgetideError('unauthorized', problem, remedy), headers);
}

/** The status is 401, as Node-RED's is for a missing permission. */
export function readOnlyRefusal(): Refusal {
  const remedy = 'Use a user or a token that was made without --read-only.';
  return new Refusal(401, new EdgetideError('unauthorized', 'This login may only read.', remedy));
}

export function nameServerRefusal(): Refusal {
  const remedy = 'Use a token that was made without --name-server.';
  return new Refusal(401, new EdgetideError('unauthorized', 'This token is only for running `edgetide dns`.', remedy));
}

/** Answers a request or a socket's handshake, and hangs up rather than read whatever body follows. */
export function refuse(reply: ServerResponse | Duplex, error: unknown): void {
  const { status, headers } = error instanceof Refusal ? error : { status: 500, headers: {} };
  if (reply instanceof ServerResponse) {
    // The message of any other error is withheld, since the caller has not been authenticated.
    const { body } = errorResponse(error instanceof Refusal ? error : 'the login could not be checked');
    reply.writeHead(status, { ...headers, 'content-type': 'application/json', connection: 'close' });
    reply.end(JSON.stringify(body));
    return;
  }
  const lines = Object.entries({ ...headers, connection: 'close' }).map(([name, value]) => `${name}: ${value}\r\n`);
  reply.end(`HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\n${lines.join('')}\r\n`, () => reply.destroy());
}
