import { type ChildProcessByStdio, spawn } from 'node:child_process';
import { EventEmitter, once } from 'node:events';
import type { Socket } from 'node:net';
import { createInterface } from 'node:readline';
import type { Readable, Writable } from 'node:stream';

// Each line of input asks for a ping, and each line of output says how one ended. `jobs` forgets those that have.
const SCRIPT = `set -f
while read -r id interval address; do
  { complaint=$(exec ping -n -c 1 -i "$interval" -w 2 "$address" 2>&1 >/dev/null); echo "$id" $? $complaint; } &
  jobs >/dev/null
done`;

/** How `ping` ended: 0 with a reply, 1 without, and 127 if it is not installed. */
interface PingResult {
  code: number;
  complaint: string;
}

interface Shell {
  child: ChildProcessByStdio<Writable, Readable, null>;
  /** Emits each result under its ping's ID. */
  results: EventEmitter;
}

/**
 * Node.js cannot send a ping, and to fork the agent for each would block it for milliseconds. So one small shell, which
 * ends with the agent, starts them all.
 */
export class Pinger {
  #shell: Shell | undefined;
  #lastId = 0;

  /** Pings every `intervalSeconds` until the first reply, for at most 2 s. */
  async ping(address: string, intervalSeconds: number, signal: AbortSignal): Promise<PingResult> {
    const { child, results } = this.#shell ?? this.#start();
    const id = String(++this.#lastId);
    // A child that could not be started for lack of files has no streams.
    child.stdin?.write(`${id} ${intervalSeconds} ${address}\n`);
    const [result] = await once(results, id, { signal });
    return result;
  }

  #start(): Shell {
    const child = spawn('/bin/sh', ['-c', SCRIPT], { stdio: ['pipe', 'pipe', 'ignore'] });
    // Its `error` fails every ping that waits.
    const results = new EventEmitter().setMaxListeners(0).on('error', () => undefined);
    const fail = (error: Error): void => {
      if (this.#shell?.child === child) this.#shell = undefined;
      results.emit('error', error);
    };
    child.on('error', fail).on('exit', () => fail(new Error('the shell that starts pings has ended')));
    child.unref();
    if (child.stdout) {
      for (const stream of [child.stdin, child.stdout]) (stream as Socket).unref().on('error', fail);
      createInterface({ input: child.stdout }).on('line', (line) => {
        const [id = '', code, ...words] = line.split(' ');
        results.emit(id, { code: Number(code), complaint: words.join(' ') } satisfies PingResult);
      });
    }
    this.#shell = { child, results };
    return this.#shell;
  }
}
