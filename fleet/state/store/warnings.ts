import { existsSync, readdirSync, statfsSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { EdgetideError, messageOf } from '../../../lib/model/errors.ts';
import { ASIDE } from '../../../lib/support/database.ts';
import { isDamage, isDiskFault, isDiskFull } from '../../../lib/support/database-faults.ts';

/** Small writes still succeed for a while, in space that the write-ahead log has already. */
const LEAST_FREE_BYTES = 2 ** 20;
const WAITING = 'What is not stored waits in memory, and is stored once the disk takes it.';

function repairAdvice(path: string): string {
  return `Stop the orchestrator and run \`edgetide repair --data-dir ${dirname(path)}\`, which keeps all that can be read.`;
}

/** Says why a write to the store at `path` failed. */
export function writeFailure(path: string, error: unknown): EdgetideError {
  const failure = (problem: string, remedy: string): EdgetideError => new EdgetideError('unavailable', problem, remedy);
  if (isDiskFull(error)) {
    return failure(`The disk of ${dirname(path)} is full, so the store cannot be written.`, 'Free some space there.');
  }
  if (isDamage(error)) return failure(`${path} is damaged, and cannot be written.`, repairAdvice(path));
  return failure(`${path} cannot be written (${messageOf(error)}).`, 'Check its disk, and the space on it.');
}

/** For a command whose write failed. An error that is not the store's is returned as it is. */
export function unwrittenError(path: string, error: unknown): unknown {
  if (!isDiskFault(error) && !isDamage(error)) return error;
  const { problem, remedy } = writeFailure(path, error);
  return new EdgetideError('unavailable', problem, `${remedy} Then give the command again.`);
}

/** For a command that has taken effect in memory alone. */
export function unstoredError(path: string, error: unknown): EdgetideError {
  const { problem, remedy } = writeFailure(path, error);
  const effect = 'The command is in force but not stored, so a restart would undo it.';
  return new EdgetideError('unavailable', problem, `${effect} ${remedy}`);
}

export function damageWarning(path: string): string {
  return `${path} is damaged, so part of the history cannot be read or stored. Scaling goes on. ${repairAdvice(path)}`;
}

export function storeWarnings(
  path: string,
  { failure, isDamaged }: { failure: unknown; isDamaged: boolean },
): string[] {
  if (!existsSync(path)) return [`${path} was moved or deleted while in use. Put it back before the next start.`];
  const folder = dirname(path);
  const { bavail, bfree, bsize, blocks } = statfsSync(folder);
  // Root may use the blocks that a file system reserves. One that has no fixed size reports no blocks.
  const isFull = blocks > 0 && (process.getuid?.() === 0 ? bfree : bavail) * bsize < LEAST_FREE_BYTES;
  const kept = readdirSync(folder).filter((name) => name.startsWith(basename(path) + ASIDE) && !name.endsWith('-wal'));
  const warnings = kept.map(
    (name) =>
      `${path} was damaged and has been rebuilt, without whatever could not be read. ` +
      `Delete the damaged file, ${join(folder, name)}*, once you no longer need it.`,
  );
  if (isDamaged) warnings.unshift(damageWarning(path));
  if (failure) warnings.unshift(`${writeFailure(path, failure).message} ${WAITING}`);
  else if (isFull) warnings.unshift(`The disk of ${folder} is full, or within 1 MiB of it. Free some space there.`);
  return warnings;
}
