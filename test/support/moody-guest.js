// A web server with one thread, whose health is in a test's hands. It has a mood while the folder MOODS holds a file
// named MOOD, or ID.MOOD for one instance alone. Each probe's Host is added to the file `hosts` there.
import { appendFileSync, existsSync } from 'node:fs';
import { join } from 'node:path';

// An import of this module would load all that it exports, which doubles the time of a start.
const { createServer } = process.getBuiltinModule('node:http');
const { HOST, PORT, MOODS = '', EDGETIDE_INSTANCE: instance } = process.env;
const is = (mood) => [mood, `${instance}.${mood}`].some((name) => existsSync(join(MOODS, name)));
const block = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);

process.on('SIGTERM', () => {
  appendFileSync(join(MOODS, `${instance}.asked-to-stop`), '');
  while (is('lingering')) block(20);
  appendFileSync(join(MOODS, `${instance}.stopped`), '');
  process.exit();
});

createServer(({ url = '', headers, socket }, response) => {
  const isProbe = headers['user-agent'] === 'edgetide-probe';
  if (isProbe) appendFileSync(join(MOODS, 'hosts'), `${headers.host}\n`);
  if (url === '/job') appendFileSync(join(MOODS, `${instance}.working`), '');
  if (url === '/job') while (is('busy')) block(20);
  if (url === '/crash') return void socket.destroy();
  if (url === '/stream') return void response.write(' ');
  response.statusCode = isProbe && is('sick') ? 503 : is('lost') ? 404 : Number(url.slice(1)) || 200;
  response.end(JSON.stringify({ instance }));
}).listen(Number(PORT), HOST);
