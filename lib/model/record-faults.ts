import { EdgetideError } from './errors.ts';

const MOST_SHOWN = 10;

/** Gathers what is wrong with a file's records, so that one attempt shows it all. */
export class RecordFaults {
  readonly #faults: string[] = [];

  /** A record without a line is not from a file, and its fault is thrown as it is. */
  check(line: number | undefined, work: () => void): void {
    try {
      work();
    } catch (error) {
      if (line === undefined || !(error instanceof EdgetideError)) throw error;
      this.#faults.push(`Line ${line}: ${error.message}`);
    }
  }

  throwIfAny(): void {
    if (this.#faults.length === 0) return;
    const more = this.#faults.length - MOST_SHOWN;
    const lines = [...this.#faults.slice(0, MOST_SHOWN), ...(more > 0 ? [`And ${more} more.`] : [])];
    const problem = `Nothing was imported.\n${lines.map((line) => `  ${line}\n`).join('')}`;
    throw new EdgetideError('invalid', problem, 'Correct or remove those lines, and import the file again.');
  }
}
