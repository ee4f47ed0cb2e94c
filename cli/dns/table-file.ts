import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { zoneSettingsSchema } from '../../dns-lb/follow/wire.ts';
import { tableSchema } from '../../dns-lb/table.ts';
import { messageOf } from '../../lib/model/errors.ts';
import { unusable } from '../../lib/support/private-text.ts';
import { replaceFile } from '../../lib/support/replace-file.ts';
import { readPrivateFile } from '../support/private-file.ts';

const VERSION = 1;
// The least time between two writes, so that a table that keeps changing does not keep the disk busy.
const PAUSE_MS = 100;
const RETRY_MS = 1000;

const storedSchema = z.object({ epoch: z.int().nonnegative(), settings: zoneSettingsSchema, table: tableSchema });
export type StoredTable = z.output<typeof storedSchema>;

/** A name server's last table on disk. It is replaced whole or not at all, and no lookup or patch waits for the disk. */
export class TableFile {
  readonly path: string;
  readonly #onFault: (problem: string) => void;
  #pending: (() => StoredTable) | undefined;
  #writing: Promise<void> | undefined;
  #lastProblem = '';
  #isClosed = false;

  constructor(dataDir: string, onFault: (problem: string) => void) {
    this.path = join(dataDir, 'table.json');
    this.#onFault = onFault;
  }

  read(): StoredTable | undefined {
    const repair = 'It is replaced once an orchestrator answers.';
    return readPrivateFile(this.path, { version: VERSION, schema: storedSchema, repair });
  }

  save(content: () => StoredTable): void {
    this.#pending = content;
    this.#writing ??= this.#writeAll();
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await this.#writing;
  }

  async #writeAll(): Promise<void> {
    for (let content = this.#pending; content; content = this.#pending) {
      this.#pending = undefined;
      const problem = await this.#write(content()).then(
        () => '',
        (error: unknown) => messageOf(unusable(this.path, error)),
      );
      if (problem && problem !== this.#lastProblem) this.#onFault(problem);
      this.#lastProblem = problem;
      if (this.#isClosed) continue;
      if (problem) this.#pending ??= content;
      await sleep(problem ? RETRY_MS : PAUSE_MS);
    }
    this.#writing = undefined;
  }

  async #write(stored: StoredTable): Promise<void> {
    const text = JSON.stringify({ version: VERSION, ...stored });
    // A fixed draft name, so that a crash leaves at most one behind.
    await replaceFile(this.path, text, { mode: 0o600, draft: `${this.path}.new` });
  }
}
