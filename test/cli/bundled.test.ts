import assert from 'node:assert/strict';
import { execFile, execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { BIN } from '../support/command.ts';
import { runCommand } from './in-process.ts';

const server = createServer((request, response) => {
  const error = { kind: 'not-found', problem: 'There is no such thing.', remedy: 'Name another.' };
  const empty = { sites: [], services: [], hosts: [], nameServers: [], volumes: [], service: 'quiet', desired: 0 };
  if (/\/(sites|status|volumes|quiet)\b/.test(request.url)) response.end(JSON.stringify(empty));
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
  lines.push('host ls', 'host ad', 'pause web', 'swap web b');
  for (const args of lines.map((line) => [...line.split(' '), ...URL_FLAG])) {
    assert.deepEqual(await runBundled(args), await runCommand(args), args.join(' '));
  }
});

test('a plain query loads its own bundle, and neither zod nor TLS', async () => {
  const listLoaded = `import { createRequire } from 'node:module';
    const files = () => Object.keys(createRequire(process.execPath).cache);
    process.on('exit', () => console.error([...files(), ...process.moduleLoadList].join(';')));`;
  const preload = ['--import', `data:text/javascript,${encodeURIComponent(listLoaded)}`];
  const run = (line) => runBundled([...line.split(' '), ...URL_FLAG], preload);
  assert.match((await run('scale web many')).stderr, /zod\.bundle/);
  for (const line of ['status', 'site ls', 'host ls', 'pause quiet', 'delete quiet']) {
    const { code, stderr } = await run(line);
    assert.equal(code, 0, line);
    assert.doesNotMatch(stderr, /zod\.bundle|node_modules.commander|NativeModule tls;/, line);
  }
});

test('Node.js accepts the bytecode that it made of a bundle', () => {
  const filename = join(BIN, '../bundled/statusCommands.bundle.js');
  const check = `const [filename, compiled] = process.argv.slice(1);
    const cachedData = fs.readFileSync(compiled);
    new vm.Script(fs.readFileSync(filename, 'utf8'), { filename, cachedData }).cachedDataRejected`;
  const compiled = `${filename}.${process.version}-${process.platform}-${process.arch}`;
  assert.equal(execFileSync(process.execPath, ['-p', check, filename, compiled], { encoding: 'utf8' }), 'false\n');
});
