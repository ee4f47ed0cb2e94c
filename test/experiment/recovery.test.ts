import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { summaryText } from '../../evaluation/experiment/results/text.ts';
import { runAndSave } from '../../evaluation/experiment/run/experiment.ts';
import { loadScenario } from '../../evaluation/experiment/scenario/file.ts';
import { LocalClient } from '../../fleet/api/local-client.ts';
import { EdgetideError } from '../../lib/model/errors.ts';
import { startBench } from '../support/bench.ts';
import { scratchDir } from '../support/scratch.ts';

/** Three runs on a real fleet, which stops answering once the first has an instance. */
async function runWithOutage(t, { comesBack, startTimeout }) {
  const { fleet } = await startBench(t);
  const client = new LocalClient(fleet.modules);
  const send = client.send.bind(client);
  let outage = 'ahead';
  client.send = async (method, url, body) => {
    if (outage === 'on') throw new EdgetideError('unavailable', 'No orchestrator answers.', 'Start one.');
    if (outage === 'ahead' && body?.count === 1) outage = 'on';
    return send(method, url, body);
  };
  const waits = [];
  function onProgress({ type, reason }) {
    if (type !== 'waiting') return;
    waits.push(reason);
    if (comesBack) outage = 'over';
  }
  const dir = scratchDir();
  writeFileSync(join(dir, 'a.yaml'), `kind: deployment\nstartTimeout: ${startTimeout}`);
  const scenario = await loadScenario(join(dir, 'a.yaml'), { quick: true, repetitions: 3 });
  const saved = await runAndSave(client, scenario, dir, { signal: new AbortController().signal, onProgress });
  return { ...saved, waits, fleet };
}

describe('outages', { concurrency: true }, () => {
  test('an outage costs one run, and the next starts an instance of its own', async (t) => {
    const { summary, waits, fleet } = await runWithOutage(t, { comesBack: true, startTimeout: 120 });
    assert.deepEqual([summary.runs, summary.interrupted], [{ planned: 3, done: 2, failed: 1 }, false]);
    assert.deepEqual(waits, ['No orchestrator answers.']);
    assert.equal(fleet.store.catalogue.services.size, 0);
  });

  test('an outage that lasts ends the experiment, and the terminal names the service that is left', async (t) => {
    const { summary, result } = await runWithOutage(t, { comesBack: false, startTimeout: 1 });
    assert.deepEqual([summary.runs, summary.interrupted], [{ planned: 3, done: 0, failed: 1 }, true]);
    const text = summaryText(summary, result.figures);
    assert.match(text, /`edgetide delete experiment-\w+`/);
    assert.match(text, /ended early, after waiting 1 s\. No orchestrator answers\./);
  });
});
