import { mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf } from '../../../lib/model/errors.ts';
import type { KeyPair } from '../../../lib/model/front.ts';
import { LONGEST_KEY_PAIR } from '../../../lib/model/front-wire.ts';
import { readIfPresent } from '../../system/procfs.ts';
import { runProgram } from '../../system/program.ts';
import type { Pool } from '../forwarded-ports.ts';
import { filesOf } from './config.ts';
import { solePool } from './routes.ts';
import { type HaproxySocket, refusal } from './socket.ts';

const CONFIG = `frontend trial
  timeout client 1s
  bind unix@trial.sock ssl crt trial.pem
`;

/**
 * Why this host's HAProxy cannot serve the pair, if it cannot. One such would keep it from starting, and its neighbours
 * with it. Calls for one folder must not overlap.
 */
export async function whyUnservable({ chain, key }: KeyPair, folder: string): Promise<string | undefined> {
  if (chain.length + key.length > LONGEST_KEY_PAIR) return `with its key it is over ${LONGEST_KEY_PAIR} bytes`;
  const trial = join(folder, 'trial');
  try {
    mkdirSync(trial, { recursive: true, mode: 0o700 });
    writeFileSync(join(trial, 'trial.pem'), chain + key, { mode: 0o600 });
    writeFileSync(join(trial, 'trial.cfg'), CONFIG);
    await runProgram('haproxy', ['-c', '-C', trial, '-f', 'trial.cfg']);
    return undefined;
  } catch (error) {
    const complaint = /\[ALERT\].* : (.*?)\.?: \[ALERT\]/.exec(
      messageOf(error).replace(/(\[ALERT\].*?\[ALERT\]).*/, '$1'),
    );
    // Anything else says nothing about the pair, which is then tried again.
    if (!complaint) throw error;
    return complaint[1];
  } finally {
    rmSync(trial, { recursive: true, force: true });
  }
}

export interface Keys {
  /** PEM by file. */
  files: Map<string, string>;
  /** The lines of HAProxy's crt-list: a file, and the names that it is shown to. */
  list: string[];
}

/**
 * The first certificate is for clients with no known name, who get this far only if a service is alone on its port.
 * HAProxy cannot start without one, so `placeholder` stands there otherwise.
 */
export function keysFor(port: number, pools: readonly Pool[], placeholder: string): Keys {
  const fileOf = (name: string): string => `${filesOf(port).keys}/${name}.pem`;
  const pemOf = (pool: Pool | undefined): string | undefined => pool?.keyPair && pool.keyPair.chain + pool.keyPair.key;
  const files = new Map([[fileOf('_default'), pemOf(solePool(pools)) ?? placeholder]]);
  const list: string[] = [];
  for (const pool of pools) {
    const pem = pemOf(pool);
    // With no names after it, HAProxy would go by those in the certificate, which may be a neighbour's too.
    if (!pem || !pool.names?.length) continue;
    files.set(fileOf(pool.service), pem);
    list.push(`${fileOf(pool.service)} ${pool.names.join(' ')}`);
  }
  return { files, list: [`${fileOf('_default')} !*`, ...list.sort()] };
}

/** The certificates of one port. A file is written once HAProxy has what it says, so the files tell what is to do. */
export class HaproxyKeys {
  readonly #folder: string;
  readonly #keysFolder: string;
  readonly #list: string;
  readonly #socket: HaproxySocket;

  constructor(folder: string, port: number, socket: HaproxySocket) {
    this.#folder = folder;
    this.#keysFolder = filesOf(port).keys;
    this.#list = filesOf(port).certificates;
    this.#socket = socket;
  }

  /** For a process that is about to start. */
  write({ files, list }: Keys): void {
    this.remove();
    for (const [file, text] of [...files, [this.#list, `${list.join('\n')}\n`] as const]) this.#write(file, text);
  }

  /** Connections that are open keep the certificate that they began with. */
  async update({ files, list }: Keys): Promise<void> {
    for (const [file, pem] of files) if (this.#read(file) !== pem) await this.#load(file, pem);
    if (this.#read(this.#list) === `${list.join('\n')}\n`) return;
    await this.#relist(list.slice(1));
    for (const file of readdirSync(join(this.#folder, this.#keysFolder)).map((name) => `${this.#keysFolder}/${name}`)) {
      if (file === this.#list || files.has(file)) continue;
      rmSync(join(this.#folder, file));
      await this.#socket.ask(`del ssl cert ${file}`);
    }
    this.#write(this.#list, `${list.join('\n')}\n`);
  }

  remove(): void {
    rmSync(join(this.#folder, this.#keysFolder), { recursive: true, force: true });
  }

  async #load(file: string, pem: string): Promise<void> {
    // There can be one change at a time, and an agent that was killed may have left one open.
    const [, unfinished] = /^\*(\S+)/m.exec((await this.#socket.ask('show ssl cert')) ?? '') ?? [];
    await this.#socket.run([...(unfinished ? [`abort ssl cert ${unfinished}`] : []), `new ssl cert ${file}`]);
    const set = await this.#socket.ask(`set ssl cert ${file}`, pem);
    const answer = set?.includes('Transaction') ? await this.#socket.ask(`commit ssl cert ${file}`) : set;
    if (!answer?.includes('Success')) throw refusal('a certificate', answer);
    this.#write(file, pem);
  }

  /** New lines go in before old ones go, so a name that stays always has its certificate. */
  async #relist(wanted: readonly string[]): Promise<void> {
    const shown = (await this.#socket.ask(`show ssl crt-list -n ${this.#list}`)) ?? '';
    const present = [...shown.matchAll(/^(\S+):(\d+) ([a-z0-9].*?) *$/gm)].map(([, file, number, names]) => ({
      place: `${file}:${number}`,
      line: `${file} ${names}`,
    }));
    for (const line of wanted.filter((each) => !present.some((entry) => entry.line === each))) {
      const answer = await this.#socket.ask(`add ssl crt-list ${this.#list}`, `${line}\n`);
      if (!answer?.includes('Success')) throw refusal('a certificate’s names', answer);
    }
    for (const { place } of present.filter(({ line }) => !wanted.includes(line))) {
      const answer = await this.#socket.ask(`del ssl crt-list ${this.#list} ${place}`);
      if (!answer?.includes('deleted in')) throw refusal('a certificate’s removal', answer);
    }
  }

  #read(file: string): string {
    return readIfPresent(join(this.#folder, file));
  }

  #write(file: string, text: string): void {
    mkdirSync(join(this.#folder, this.#keysFolder), { recursive: true, mode: 0o700 });
    writeFileSync(join(this.#folder, file), text, { mode: 0o600 });
  }
}
