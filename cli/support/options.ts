import { X509Certificate } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { Command, InvalidArgumentError, Option } from 'commander';
import type { z } from 'zod';
import { Client } from '../../lib/client/client.ts';
import { DEFAULT_PORT } from '../../lib/model/api-wire.ts';
import { EdgetideError, messageOf } from '../../lib/model/errors.ts';
import { nameSchema, numberBetween, toNumber, wholeNumber } from '../../lib/model/fields.ts';
import { validate } from '../../lib/model/validate.ts';
import { decodeText } from '../../lib/support/text.ts';
import { DATA_DIR_DEFAULT, findLocalOrchestrator, orchestratorDataDir } from './local-orchestrator.ts';
import type { JsonFlag } from './output.ts';

export const DEFAULT_URL: string = `http://127.0.0.1:${DEFAULT_PORT}`;

export type NumberParser = (text: string) => number;

/** The schema is made only if the option is given, so that other runs need not load zod. */
function numberOption(schemaOf: () => z.ZodNumber): NumberParser {
  return (text) => {
    const result = schemaOf().safeParse(toNumber(text));
    if (!result.success) throw new InvalidArgumentError(`It ${result.error.issues[0]?.message}.`);
    return result.data;
  };
}

export const wholeOption = (least: number, most: number): NumberParser => numberOption(() => wholeNumber(least, most));
export const rangeOption = (least: number, most: number): NumberParser =>
  numberOption(() => numberBetween(least, most));
export const portOption: NumberParser = wholeOption(0, 65_535);

/** The parser of an option that may be repeated. */
export function collect(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

/** Checks a --name. `owner` begins the error's sentence, as "The host" does. */
export function checkNameFlag(name: string, owner: string): string {
  return validate(nameSchema, name, { name: `${owner}’s name`, remedy: 'Choose another with --name.' });
}

/** Decodes a file that the user named, and refuses one that is not Unicode. */
export function decodeUserFile(bytes: Buffer, path: string): string {
  const text = decodeText(bytes);
  if (text.includes('\uFFFD')) throw new EdgetideError('invalid', `${path} is not in UTF-8.`, 'Save it as UTF-8.');
  return text;
}

/** A command that only holds subcommands. */
export function commandGroup(name: string, description: string, subcommands: Command[]): Command {
  const group = new Command(name).description(description);
  for (const subcommand of subcommands) group.addCommand(subcommand);
  return group;
}

export interface ClientOptions extends JsonFlag {
  url: string;
}

/** A command that talks to an orchestrator. */
export function clientCommand(name: string, description: string): Command {
  return new Command(name)
    .description(description)
    .option('--url <url>', 'the orchestrator; its token goes in EDGETIDE_TOKEN', DEFAULT_URL)
    .option('--json', 'print JSON');
}

/** A client with the token and certificate from the environment, or those of this account's own orchestrator. */
export function clientOf({ url }: ClientOptions): Client {
  const token = process.env.EDGETIDE_TOKEN?.trim() || undefined;
  const local = findLocalOrchestrator();
  const [asked, own] = [URL.parse(url), URL.parse(local?.url ?? '')];
  // The default URL also stands for this account's own orchestrator on that port, with its TLS and its prefix.
  const isImplied = url === DEFAULT_URL && own?.port === asked?.port;
  if (local && (isImplied || own?.origin === asked?.origin)) {
    // Plain HTTP is safe here, since a request to an address of this machine crosses no network.
    const trust = { certificate: local.certificate, plainHttp: true };
    return new Client(isImplied ? local.url : url, token ?? local.token, trust);
  }
  const { EDGETIDE_CERT: path, EDGETIDE_PLAIN_HTTP: plainHttp } = process.env;
  const certificate = path ? readCertificate(path) : undefined;
  return new Client(url, token, { certificate, plainHttp: plainHttp === '1' });
}

function readCertificate(path: string): string {
  try {
    const pem = readFileSync(path, 'utf8');
    new X509Certificate(pem);
    return pem;
  } catch (error) {
    const problem = `EDGETIDE_CERT names ${path}, which cannot be used: ${messageOf(error)}.`;
    const remedy = 'Name a file with the orchestrator’s certificate, or its authority’s, in PEM.';
    throw new EdgetideError('invalid', problem, remedy);
  }
}

export interface DataDirFlags extends JsonFlag {
  dataDir: string;
}

/** A command that works on the orchestrator's data directory, whether or not it is running. */
export function dataDirCommand(name: string, description: string): Command {
  return new Command(name)
    .description(description)
    .addOption(
      new Option('--data-dir <dir>', 'the orchestrator’s data directory')
        .argParser((dir) => resolve(dir))
        .default(orchestratorDataDir(), DATA_DIR_DEFAULT),
    )
    .option('--json', 'print JSON');
}

/** Drops the flags that were not given, so that they do not override settings when spread over them. */
export function withoutUndefined<Values extends object>(values: Values | undefined): Partial<Values> {
  return Object.fromEntries(Object.entries(values ?? {}).filter(([, value]) => value !== undefined)) as Partial<Values>;
}
