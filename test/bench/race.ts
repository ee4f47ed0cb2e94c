// The same requests at the same moments, against one image under Edgetide and under Kubernetes' own HPA.
//
// RACE_TRACE names a table with a row for each request and a column GeneratedTokens, such as the Azure LLM inference
// traces. RACE_SECONDS plays only its beginning. An instance works on one request at a time, by waiting, and the work is
// such that the 99th percentile of the whole trace's load keeps 12 busy. Both contenders begin with one instance.
//
// Edgetide has a forwarded Docker host, and no setting but the maximum. The HPA has its documented default behaviour, and
// aims at 0.8 requests in flight for each Pod. Its HAProxy keeps one queue, and gives each Pod one request at a time.
//
// A chart, every sample and both contenders' decisions are left in a new folder under results/.

import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { DNS_DEFAULTS } from '../../dns-lb/settings.ts';
import type { Workload } from '../../evaluation/backtest/requests/workload.ts';
import type { Range } from '../../lib/model/range.ts';
import { packagePath } from '../../lib/support/paths.ts';
import { allFinished } from '../lab/harness/command.ts';
import { requirePrograms } from '../lab/harness/requirements.ts';
import type { Comparison } from './comparison.ts';
import { inArenaWithCluster } from './contenders/arena.ts';
import { racePage } from './race/chart.ts';
import { comparisonsOf } from './race/comparisons.ts';
import { edgetideRacer } from './race/edgetide-racer.ts';
import { hpaRacer } from './race/hpa-racer.ts';
import { publishProgram } from './race/image.ts';
import { SERVICE } from './race/racer.ts';
import { raceWorkload, replayed } from './race/replay.ts';
import type { Lane } from './race/score.ts';
import { settle } from './support/waiting.ts';

/** A kubelet takes 110 Pods by default. */
const MAX = 100;
const LEAD_MS = 1000;

function race({ times, work, until }: Workload, output: string): Promise<{ lanes: [Lane, Lane]; range: Range }> {
  return inArenaWithCluster(['edgetide'], async (arena, hosts) => {
    const course = { image: await publishProgram(hosts.edgetide, arena.lab.registry), max: MAX, output };
    const [ours, theirs] = await allFinished([edgetideRacer(arena, hosts.edgetide, course), hpaRacer(arena, course)]);
    await settle();
    // Where the HPA's looks fall in a burst changes its instance time by a tenth or more, so they fall as in the replay.
    const from = await theirs.nextLook(Date.now() + LEAD_MS);
    const range = { from, to: from + until };
    const [[ourVisits = [], theirVisits = []]] = await Promise.all([
      arena.client.play({
        urls: [ours.url, theirs.url],
        name: `${SERVICE}.${DNS_DEFAULTS.zone}`,
        at: from,
        times: [...times],
        work: [...work],
      }),
      sleep(range.to - Date.now()),
    ]);
    const [ourInstances, theirInstances] = await allFinished([ours.finish(), theirs.finish()]);
    const lanes: [Lane, Lane] = [
      { name: 'Edgetide', visits: ourVisits, ...ourInstances },
      { name: 'the HPA', visits: theirVisits, ...theirInstances },
    ];
    return { lanes, range };
  });
}

export async function run(): Promise<Comparison[]> {
  const workload = await raceWorkload(process.env);
  requirePrograms('haproxy', 'ctr', 'perl');
  const output = packagePath(`results/race-${new Date().toISOString().slice(0, 19).replaceAll(':', '')}`);
  await mkdir(output, { recursive: true });
  const { lanes, range } = await race(workload, output);

  const { times, work } = workload;
  const samples = { format: 1, range, times: [...times], work: [...work], lanes };
  await writeFile(join(output, 'samples.json'), JSON.stringify(samples));
  await writeFile(join(output, 'race.html'), racePage(workload, lanes, range));
  console.error(`The chart and the records are in ${output}.`);
  return comparisonsOf(lanes, await replayed(workload, lanes, MAX), range);
}
