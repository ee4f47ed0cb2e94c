import { X509Certificate } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { Command, InvalidArgumentError } from 'commander';
import type { z } from 'zod';
import { Client } from '../../lib/client/client.ts';
import { DEFAULT_PORT } from '../../lib/model/api-wire.ts';
import { EdgetideError, messageOf } from '../../lib/model/errors.ts';
import { toNumber, wholeNumber } from '../../lib/model/fields.ts';
import { findLocalOrchestrator } from './local-orchestrator.ts';

export const DEFAULT_URL: string = `http://127.0.0.1:${DEFAULT_PORT}`;

export function numberOption(schema: z.ZodNumber): (text: string) => number {
  return (text) => {
    const result = schema.safeParse(toNumber(text));
    if (!result.success) throw new InvalidArgumentError(`It ${result.error.issues[0]?.message}.`);
    return result.data;
  };
}

export const portOption: (text: string) => number = numberOption(wholeNumber(0, 65_535));

export interface ClientOptions {
  url: string;
  json?: boolean;
}

/** A command that talks to an orchestrator. */
export function clientCommand(name: string, description: string): Command {
  return new Command(name)
    .description(description)
    .option('--url <url>', 'the orchestrator; its token goes in EDGETIDE_TOKEN', DEFAULT_URL)
    .option('--json', 'print JSON');
}

export function clientOf({ url }: ClientOptions): Client {
  const token = process.env.EDGETIDE_TOKEN?.trim() || undefined;
  const local = findLocalOrchestrator();
  const [asked, own] = [URL.parse(url), URL.parse(local?.url ?? '')];
  // The default URL also stands for this account's own orchestrator on that port, with its TLS and its prefix.
  const isImplied = url === DEFAULT_URL && own?.port === asked?.port;
  if (local && (isImplied || own?.origin === asked?.origin)) {
    // What is sent to an address of this machine crosses no network.
    return new Client(isImplied ? local.url : url, token ?? local.token, {
      certificate: local.certificate,
      plainHttp: true,
    });
  }
  const { EDGETIDE_CERT: path, EDGETIDE_PLAIN_HTTP: plainHttp } = process.env;
  return new Client(url, token, {
    certificate: path ? readCertificate(path) : undefined,
    plainHttp: plainHttp === '1',
  });
}

function readCertificate(path: string): string {
  try {
    const pem = readFileSync(path, 'utf8');
    new X509Certificate(pem);
    return pem;
  } catch (error) {
    const remedy = 'Name a file with the orchestrator’s certificate, or its authority’s, in PEM.';
    throw new EdgetideError(
      'invalid',
      `EDGETIDE_CERT names ${path}, which cannot be used: ${messageOf(error)}.`,
      remedy,
    );
  }
}
