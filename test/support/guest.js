// A web server to run as an instance. LISTEN_AFTER_MS makes it slow to start; /slow?seconds=N trickles N kilobytes.
// It is JavaScript, since stripping types would triple the time of each of its many starts.
// /work?ms=N uses that much CPU. /accepted says how many connections it has had, that one included.
import { existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

// An import of this module would load all that it exports, which doubles the time of a start.
const { createServer } = process.getBuiltinModule('node:http');
const { HOST, PORT, LISTEN_AFTER_MS = 0, FAIL_WITH_FILE } = process.env;
console.log(`started with GREETING=${process.env.GREETING} ${process.argv.slice(2).join(' ')}`);
await sleep(Number(LISTEN_AFTER_MS));

function work(ms) {
  const before = process.cpuUsage();
  const used = ({ user, system } = process.cpuUsage(before)) => (user + system) / 1000;
  while (used() < ms);
}

let accepted = 0;
createServer(async (request, response) => {
  const url = new URL(request.url, 'http://guest');
  response.setHeader('x-build', process.env.EDGETIDE_BUILD ?? '');
  if (url.pathname === '/broken' || (FAIL_WITH_FILE && existsSync(FAIL_WITH_FILE))) response.statusCode = 503;
  if (url.pathname === '/accepted') return void response.end(String(accepted));
  if (url.pathname === '/work') work(Number(url.searchParams.get('ms')));
  for (let left = Number(url.searchParams.get('seconds')); left > 0; left--) {
    response.write('x'.repeat(1000));
    await sleep(1000);
  }
  response.end(url.pathname === '/slow' ? '' : 'hello');
})
  .on('connection', () => accepted++)
  .listen(Number(PORT), HOST);
