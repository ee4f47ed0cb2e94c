import { mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf } from '../../../lib/model/errors.ts';
import type { KeyPair } from '../../../lib/model/ingress.ts';
import { LONGEST_KEY_PAIR } from '../../../lib/model/ingress-wire.ts';
import { runProgram } from '../../system/program.ts';
import type { Pool } from '../forwarded-ports.ts';
import { filesOf } from './config.ts';
import { type HaproxyControl, refusal, textOf } from './control.ts';
import { solePool } from './routes.ts';

const TRIAL_CONFIG = `frontend trial
  timeout client 1s
  bind unix@trial.sock ssl crt trial.pem
`;

/**
 * Returns why this host's HAProxy cannot serve the pair, if it cannot. Such a pair would keep HAProxy from starting,
 * and so take down the port's other services. Calls for one folder must not overlap.
 */
export async function whyUnservable({ chain, key }: KeyPair, folder: string): Promise<string | undefined> {
  if (chain.length + key.length > LONGEST_KEY_PAIR) return `with its key it is over ${LONGEST_KEY_PAIR} bytes`;
  const trial = join(folder, 'trial');
  try {
    mkdirSync(trial, { recursive: true, mode: 0o700 });
    writeFileSync(join(trial, 'trial.pem'), chain + key, { mode: 0o600 });
    writeFileSync(join(trial, 'trial.cfg'), TRIAL_CONFIG);
    await runProgram('haproxy', ['-c', '-C', trial, '-f', 'trial.cfg']);
    return undefined;
  } catch (error) {
    const firstAlert = messageOf(error).replace(/(\[ALERT\].*?\[ALERT\]).*/, '$1');
    const complaint = /\[ALERT\].* : (.*?)\.?: \[ALERT\]/.exec(firstAlert);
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

/**
 * Gives a running HAProxy the port's certificates. A file is written once HAProxy has its content, so the files show
 * what is left to do. Connections that are open keep the certificate that they began with.
 */
export async function updateCertificates(control: HaproxyControl, port: number, { files, list }: Keys): Promise<void> {
  const { keys: folder, certificates: listFile } = filesOf(port);
  for (const [file, pem] of files) if (control.read(file) !== pem) await loadCertificate(control, file, pem);
  if (control.read(listFile) === textOf(list)) return;
  await updateList(control, listFile, list.slice(1));
  for (const file of readdirSync(join(control.folder, folder)).map((name) => `${folder}/${name}`)) {
    if (file === listFile || files.has(file)) continue;
    control.remove(file);
    await control.ask(`del ssl cert ${file}`);
  }
  control.write(listFile, textOf(list));
}

async function loadCertificate(control: HaproxyControl, file: string, pem: string): Promise<void> {
  // HAProxy allows one open transaction, and an agent that was killed may have left one.
  const [, unfinished] = /^\*(\S+)/m.exec((await control.ask('show ssl cert')) ?? '') ?? [];
  await control.run([...(unfinished ? [`abort ssl cert ${unfinished}`] : []), `new ssl cert ${file}`]);
  const set = await control.ask(`set ssl cert ${file}`, pem);
  const answer = set?.includes('Transaction') ? await control.ask(`commit ssl cert ${file}`) : set;
  if (!answer?.includes('Success')) throw refusal('a certificate', answer);
  control.write(file, pem);
}

/** Adds new lines before it deletes old ones, so a name that stays always has its certificate. */
async function updateList(control: HaproxyControl, listFile: string, wanted: readonly string[]): Promise<void> {
  const shown = (await control.ask(`show ssl crt-list -n ${listFile}`)) ?? '';
  const entries = [...shown.matchAll(/^(\S+):(\d+) ([a-z0-9].*?) *$/gm)];
  const present = entries.map(([, file, number, names]) => ({ place: `${file}:${number}`, line: `${file} ${names}` }));
  for (const line of wanted.filter((each) => !present.some((entry) => entry.line === each))) {
    const answer = await control.ask(`add ssl crt-list ${listFile}`, `${line}\n`);
    if (!answer?.includes('Success')) throw refusal('a certificate’s names', answer);
  }
  for (const { place } of present.filter(({ line }) => !wanted.includes(line))) {
    const answer = await control.ask(`del ssl crt-list ${listFile} ${place}`);
    if (!answer?.includes('deleted in')) throw refusal('a certificate’s removal', answer);
  }
}
