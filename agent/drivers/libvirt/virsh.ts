import { messageOf } from '../../../lib/model/errors.ts';
import { LIMIT_MS, runProgram } from '../program.ts';

const NO_SUCH_DOMAIN = /failed to get domain '[^']*'$|Domain not found|domain is not running/;

/** One connection's worth of `virsh`. */
export class Virsh {
  readonly uri: string;

  constructor(uri: string) {
    this.uri = uri;
  }

  run(...args: string[]): Promise<string> {
    const isLengthy = args[0] === 'create' || args[0] === 'destroy';
    return runProgram('virsh', ['--quiet', '--connect', this.uri, ...args], LIMIT_MS[isLengthy ? 'lengthy' : 'usual']);
  }

  /** Undefined if the domain has gone, as a transient one may at any moment. */
  async ifPresent(...args: string[]): Promise<string | undefined> {
    try {
      return await this.run(...args);
    } catch (error) {
      if (NO_SUCH_DOMAIN.test(messageOf(error))) return undefined;
      throw error;
    }
  }

  /** The names of the domains that run or are paused, whoever made them. */
  async names(): Promise<Set<string>> {
    return new Set((await this.run('list', '--name')).split('\n').map((name) => name.trim()));
  }
}

/** The number after a label in virsh's output, such as "Used memory:" or "rx_bytes". */
export function figureAfter(label: string, output: string): number | undefined {
  const at = output.indexOf(label);
  const figure = at < 0 ? Number.NaN : parseFloat(output.slice(at + label.length));
  return Number.isNaN(figure) ? undefined : figure;
}
