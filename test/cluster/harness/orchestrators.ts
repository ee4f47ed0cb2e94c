import type { TestContext } from 'node:test';
import { readKey, SealingKey, writeKey } from '../../../fleet/ha/replica/sealing-key.ts';
import { Client } from '../../../lib/client/client.ts';
import { launch } from '../../support/command.ts';
import { scratchDir, sparePort } from '../../support/scratch.ts';
import { until } from '../../support/until.ts';

let prefixes = 0;

/** Starts `edgetide start` on loopback, each time under the same new prefix of one etcd, and with the same sealing key. */
export function orchestratorsOn(t: TestContext, etcdFlags: string[], env: object = {}) {
  const prefix = `/fleet-${prefixes++}/`;
  const key = new SealingKey();
  const argsFor = (name: string, dataDir: string) => [
    ...['start', '--data-dir', dataDir, '--port', sparePort(), '--dns-port', 0, '--interval', 2],
    ...[...etcdFlags, '--etcd-prefix', prefix, '--name', name],
  ];
  const start = async (name: string, { dataDir = scratchDir(), flags = [], token = undefined, hasKey = true } = {}) => {
    if (hasKey && !readKey(dataDir)) writeKey(dataDir, key);
    const running = await launch(t, [...argsFor(name, dataDir), ...flags], { env: { ...process.env, ...env } });
    const url = running.started.editorUrl;
    const client = new Client(url, token);
    const leadership = async () => (await client.status()).leadership;
    const becomes = (role) => until(`${name} is ${role}`, async () => (await leadership()).role === role, 60_000, 100);
    return { ...running, dataDir, url, client, leadership, becomes };
  };
  return { prefix, key, argsFor, start };
}
