import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { after, test } from 'node:test';
import { BIN } from '../support/command.ts';
import { runCommand } from './in-process.ts';

const server = createServer((request, response) => {
  const error = { kind: 'not-found', problem: 'There is no such thing.', remedy: 'Name another.' };
  if (request.url.endsWith('/sites')) response.end('{"sites":[]}');
  else response.writeHead(404).end(JSON.stringify({ error }));
}).listen(0, '127.0.0.1');
await once(server, 'listening');
after(() => server.close());
const URL_FLAG = ['--url', `http://127.0.0.1:${server.address().port}`];

function runBundled(args, nodeFlags = []) {
  return new Promise((resolve) => {
    execFile(process.execPath, [...nodeFlags, BIN, ...args], (error, stdout, stderr) =>
      resolve({ code: error?.code ?? 0, stdout, stderr }),
    );
  });
}

test('a client command’s bundle answers as its modules do', async () => {
  const lines = ['status', 'status --jsno', 'site ls', 'site lss', 'scale web many', 'logs a --lines 0', 'delete web'];
  lines.push('host label a !', 'secret rm a', 'volume ls', 'record ls', 'certificate ls', 'apply /no/such.yaml');
  for (const args of lines.map((line) => [...line.split(' '), ...URL_FLAG])) {
    assert.deepEqual(await runBundled(args), await runCommand(args), args.join(' '));
  }
});

test('a plain query loads its own bundle, and neither zod nor TLS', async () => {
  const listLoaded = `import { createRequire } from 'node:module';
    const files = () => Object.keys(createRequire(process.execPath).cache);
    process.on('exit', () => console.error([...files(), ...process.moduleLoadList].join(';')));`;
  const preload = ['--import', `data:text/javascript,${encodeURIComponent(listLoaded)}`];
  const { code, stderr } = await runBundled(['site', 'ls', ...URL_FLAG], preload);
  assert.equal(code, 0);
  assert.match(stderr, /site\.bundle\.cjs/);
  assert.doesNotMatch(stderr, /zod\.bundle|NativeModule tls;/);
});
