import { readdirSync, readFileSync } from 'node:fs';

/** NaN once the process has ended. VmHWM is the kernel's own record of the peak. */
export function megabytesOf(pid: number | undefined, field: 'VmRSS' | 'VmHWM'): number {
  const kibibytes = new RegExp(`^${field}:\\s*(\\d+)`, 'm').exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1];
  return (Number(kibibytes) * 1024) / 1e6;
}

/** Each page that it shares counts only in part, so the figures of several processes can be added up. */
export function proportionalMegabytesOf(pid: number): number {
  return (Number(/^Pss:\s*(\d+)/m.exec(readFileSync(`/proc/${pid}/smaps_rollup`, 'utf8'))?.[1]) * 1024) / 1e6;
}

export function parentOf(pid: number): number {
  return Number(/^PPid:\s*(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1]);
}

/** Of all its threads, and to the nanosecond, where /proc/PID/stat counts in hundredths of a second. */
export function cpuSecondsOf(pid: number | undefined): number {
  return [...secondsByThread(pid).values()].reduce((sum, { running }) => sum + running, 0);
}

export function openFileLimit(): number {
  return Number(/^Max open files\s+(\d+)/m.exec(readFileSync('/proc/self/limits', 'utf8'))?.[1] ?? Infinity);
}

export interface ThreadUse {
  running: number;
  /** Able to run, but with no core free. */
  waiting: number;
}

/** The function that gives, of the thread that has run most since this call, its shares of that time. */
export function watchBusiestThread(pid: number | undefined): () => ThreadUse {
  const [before, began] = [secondsByThread(pid), performance.now()];
  return () => {
    const seconds = (performance.now() - began) / 1000;
    const shares = [...secondsByThread(pid)].map(([id, { running, waiting }]) => ({
      running: (running - (before.get(id)?.running ?? 0)) / seconds,
      waiting: (waiting - (before.get(id)?.waiting ?? 0)) / seconds,
    }));
    return shares.reduce((busiest, share) => (share.running > busiest.running ? share : busiest));
  };
}

function secondsByThread(pid: number | undefined): Map<string, ThreadUse> {
  const ofThread = (id: string): ThreadUse => {
    const [running, waiting] = readFileSync(`/proc/${pid}/task/${id}/schedstat`, 'utf8').split(' ');
    return { running: Number(running) / 1e9, waiting: Number(waiting) / 1e9 };
  };
  return new Map(readdirSync(`/proc/${pid}/task`).map((id) => [id, ofThread(id)]));
}
