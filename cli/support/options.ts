import { Command, InvalidArgumentError } from 'commander';
import type { z } from 'zod';
import { Client } from '../../client/client.ts';
import { DEFAULT_PORT } from '../../model/api-wire.ts';
import { toNumber, wholeNumber } from '../../model/fields.ts';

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
    .option('--url <url>', 'the orchestrator; its token goes in EDGETIDE_TOKEN', `http://127.0.0.1:${DEFAULT_PORT}`)
    .option('--json', 'print JSON');
}

export function clientOf({ url }: ClientOptions): Client {
  return new Client(url, process.env.EDGETIDE_TOKEN?.trim());
}
