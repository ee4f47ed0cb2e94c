import { existsSync } from 'node:fs';
import { keyPath, readKey, SealingKey, writeKey } from '../../fleet/ha/index.ts';
import { EdgetideError } from '../../lib/model/errors.ts';
import { writePrivateText } from '../../lib/support/private-text.ts';
import { readFileUpTo, readUpTo } from '../../lib/support/read-input.ts';
import { checkNoRestore } from '../backup/restoring.ts';
import type { AccountFlags } from '../support/account-commands.ts';
import { report } from '../support/output.ts';
import { askUnseen } from '../support/prompts.ts';

const LONGEST_INPUT = 4096;

export function showKey(flags: AccountFlags): void {
  const key = readKey(flags.dataDir);
  if (!key) {
    const remedy = 'Run this where the fleet was first led or moved to etcd, with that orchestrator’s --data-dir.';
    throw new EdgetideError('not-found', `There is no ${keyPath(flags.dataDir)}.`, remedy);
  }
  report(flags, { id: key.id, key: key.text }, key.text);
}

export async function setKey(flags: AccountFlags): Promise<void> {
  const { dataDir } = flags;
  checkNoRestore(dataDir);
  const text = process.stdin.isTTY ? await askUnseen('Key: ') : String(await readUpTo(process.stdin, LONGEST_INPUT));
  const key = SealingKey.parse(text);
  if (!key) {
    const remedy = 'Nothing was changed. Give it the whole line that `edgetide etcd key show` prints.';
    throw new EdgetideError('invalid', text.trim() ? 'That is not a sealing key.' : 'No key was given.', remedy);
  }
  const path = keyPath(dataDir);
  const before = existsSync(path) ? String(readFileUpTo(path, LONGEST_INPUT)) : undefined;
  // The key that is replaced may be the only one that opens some fleet.
  const kept = before && before.trim() !== key.text ? `${path}.before-${Date.now()}` : undefined;
  if (before && kept) writePrivateText(kept, before);
  writeKey(dataDir, key);
  const lines = [`${path} now holds the key ${key.id}. An orchestrator that runs there needs no restart.`];
  if (kept) lines.push(`What it held before is kept in ${kept}.`);
  report(flags, { id: key.id, path, kept }, lines.join('\n'));
}
