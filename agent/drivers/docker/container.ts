import { constants } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import type Docker from 'dockerode';
import { SERVICE_DEFAULTS } from '../../../lib/model/service.ts';
import type { PlacedFile } from '../../configuration.ts';
import { readIfPresent } from '../../system/procfs.ts';
import { DEAF_STOP_SECONDS } from '../driver.ts';
import { cgroupOf } from './counters.ts';
import { engineMessage, sharesHostKernel, unless } from './engine.ts';

/** Writes into a container that has not started. The files go with it, and Docker makes any folder that they lack. */
export async function putFiles(container: Docker.Container, files: readonly PlacedFile[]): Promise<void> {
  if (files.length === 0) return;
  const { Header, Pack, ReadEntry } = await import('tar');
  const archive = new Pack();
  for (const { path, content, mode, owner } of files) {
    const fields = { path: path.slice(1), size: content.length, mode, uid: owner, gid: owner, mtime: new Date() };
    const entry = new ReadEntry(new Header({ type: 'File', ...fields }));
    archive.add(entry);
    entry.end(content);
  }
  await container.putArchive(await archive.end().concat(), { path: '/', noOverwriteDirNonDir: true });
}

const REMOVAL_POLL_MS = 100;

/** Docker resumes a paused container after the signal, so that it can handle it. */
export async function stopContainer(container: Docker.Container, stopSeconds: number | undefined): Promise<void> {
  const seconds = stopSeconds ?? ((await waitsInVain(container)) ? DEAF_STOP_SECONDS : SERVICE_DEFAULTS.stopTimeout);
  await unless([304, 404], container.stop({ t: Math.ceil(seconds) }));
}

/** Its volumes without a name go with it, which scratch space is. */
export async function removeContainer(container: Docker.Container): Promise<void> {
  try {
    await unless([404], container.remove({ force: true, v: true }));
  } catch (error) {
    // A second removal that cuts a stop short ends at the same moment as the first.
    if (!engineMessage(error).includes('already in progress')) throw error;
    await sleep(REMOVAL_POLL_MS);
    await removeContainer(container);
  }
}

/** True only if it is certain that the container cannot hear its stop signal, and it has no data to keep whole. */
async function waitsInVain(container: Docker.Container): Promise<boolean> {
  const details = await unless([404], container.inspect());
  if (!details?.State.Running || details.State.Paused || !sharesHostKernel(details)) return false;
  if (details.HostConfig.Binds?.some((bind) => !bind.endsWith(':ro'))) return false;
  const read = (file: string): string => readIfPresent(`/proc/${details.State.Pid}/${file}`);
  if (!cgroupOf(read('cgroup'), details.Id)) return false;
  const { StopSignal } = details.Config as { StopSignal?: string };
  return isDeaf(StopSignal || 'SIGTERM', read('status'), read('wchan'), read('status'));
}

/**
 * The kernel drops a signal for a process 1 that neither catches nor blocks it. A process inside sigwait(), as tini
 * is, shows neither and still hears it, so this also takes where it sleeps, from between two readings of its status.
 */
export function isDeaf(signal: string, before: string, sleepsIn: string, after: string): boolean {
  const field = (status: string, name: string): string | undefined =>
    new RegExp(`^${name}:\\s*(\\w+)`, 'm').exec(status)?.[1];
  const number = constants.signals[signal as NodeJS.Signals];
  if (number === undefined || !/^[a-z_]/i.test(sleepsIn) || /sig(timed)?wait/.test(sleepsIn)) return false;
  const hasSlept =
    [before, after].every((status) => field(status, 'State') === 'S') &&
    field(before, 'voluntary_ctxt_switches') === field(after, 'voluntary_ctxt_switches');
  // One that ignores the signal on purpose may be finishing its work.
  const masks = ['SigCgt', 'SigBlk', 'SigIgn'].map((name) => field(after, name));
  return hasSlept && masks.every((mask) => mask && ((BigInt(`0x${mask}`) >> BigInt(number - 1)) & 1n) === 0n);
}
