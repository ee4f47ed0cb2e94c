import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf } from '../../lib/model/errors.ts';
import type { KeyPair } from '../../lib/model/front.ts';
import { LONGEST_KEY_PAIR } from '../../lib/model/front-wire.ts';
import { runProgram } from '../drivers/program.ts';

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
