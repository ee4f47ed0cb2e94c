import { readdirSync, readFileSync } from 'node:fs';

/** NaN once the process has ended. VmHWM is the kernel's own record of the peak. */
export function megabytesOf(pid: number | undefined, field: 'VmRSS' | 'VmHWM'): number {
  const kibibytes = new RegExp(`^${field}:\\s*(\\d+)`, 'm').exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1];
  return (Number(kibibytes) * 1024) / 1e6;
}

/** Of all its threads, and to the nanosecond, where /proc/PID/stat counts in hundredths of a second. */
export function cpuSecondsOf(pid: number | undefined): number {
  const ofThread = (id: string): number => parseInt(readFileSync(`/proc/${pid}/task/${id}/schedstat`, 'utf8'), 10);
  return readdirSync(`/proc/${pid}/task`).reduce((sum, id) => sum + ofThread(id), 0) / 1e9;
}
