import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { linesOf } from '../../lib/support/lines.ts';
import { LIMIT_MS, PLAIN_ENV } from './program.ts';

// nft says nothing when a command succeeds, so each is followed by one that always prints this.
const RECEIPT = { command: 'describe tcp sport', reply: 'payload expression' };

/** The commands that delete a table, whether or not it exists. */
export function dropTable(table: string): string {
  return `add table ${table}; delete table ${table}`;
}

/** One `nft` that stays open, so that a change takes one millisecond and not the twenty of a new process. */
export class NftSession {
  readonly #child: ChildProcessWithoutNullStreams;
  readonly #lines: AsyncIterator<string>;

  constructor() {
    // With one stream, an error comes ahead of its receipt. With this HOME, nft can save no history file.
    const env = { ...PLAIN_ENV, HOME: '/dev/null' };
    this.#child = spawn('/bin/sh', ['-c', 'exec nft --interactive 2>&1'], { env });
    this.#lines = linesOf(this.#child.stdout)[Symbol.asyncIterator]();
    for (const source of [this.#child, this.#child.stdin]) source.on('error', () => undefined);
  }

  /** The commands take effect together or not at all. Calls must not overlap. */
  async run(commands: string[]): Promise<void> {
    const limit = setTimeout(() => this.close(), LIMIT_MS.usual);
    try {
      this.#child.stdin.write(`${commands.join('; ')}\n${RECEIPT.command}\n`);
      let complaint: string | undefined;
      for (;;) {
        const { done, value: line } = await this.#lines.next();
        if (done) throw new Error(complaint ?? 'nft has ended');
        if (line.startsWith(RECEIPT.reply)) break;
        complaint ??= line;
      }
      if (complaint) throw new Error(complaint);
    } finally {
      clearTimeout(limit);
    }
  }

  close(): void {
    this.#child.kill('SIGKILL');
  }
}
