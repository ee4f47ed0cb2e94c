// An instance that answers with what it was sent. With PROXIED it needs a PROXY header, with PEM it ends TLS itself,
// and with ONLY_HOST it refuses any other Host. /held answers once the file in its query exists.
import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { createServer } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { createServer as createTcpServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';

const { HOST, PORT, PROXIED, PEM, ONLY_HOST, EDGETIDE_SERVICE: service, EDGETIDE_INSTANCE: instance } = process.env;
const WEBSOCKET_GUID = '258EAFA5-E914-47DA-95CA-C5AB0DC85B11';
const PROXY_V2_OVER_IPV4 = { start: '0d0a0d0a000d0a515549540a2111', bytes: 16 };
const clients = new WeakMap<object, string>();

const server = PEM ? createTlsServer({ cert: PEM, key: PEM }) : createServer();
server.keepAliveTimeout = 0;
server.on('request', async ({ url = '', headers, socket }, response) => {
  if (ONLY_HOST && headers.host !== ONLY_HOST) response.statusCode = 400;
  const file = new URL(url, 'http://guest').searchParams.get('file');
  if (file) response.write(' ');
  while (file && !existsSync(file)) await sleep(20);
  response.end(JSON.stringify({ service, instance, pid: process.pid, headers, client: clients.get(socket) }));
});
server.on('upgrade', ({ headers }, socket) => {
  const accept = createHash('sha1').update(`${headers['sec-websocket-key']}${WEBSOCKET_GUID}`).digest('base64');
  socket.write(`HTTP/1.1 101 \r\nUpgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Accept: ${accept}\r\n\r\n`);
  socket.on('error', () => undefined);
  socket.on('data', (frame: Buffer) => {
    const isClose = frame[0] === 0x88;
    if (isClose) socket.end(Buffer.from([0x88, 0]));
    else socket.write(Buffer.concat([Buffer.from([0x81, String(service).length]), Buffer.from(String(service))]));
  });
});

const proxied = createTcpServer((socket) => {
  socket.on('error', () => undefined);
  socket.once('readable', () => {
    const header: Buffer | null = socket.read(PROXY_V2_OVER_IPV4.bytes);
    if (!header?.toString('hex').startsWith(PROXY_V2_OVER_IPV4.start)) return void socket.destroy();
    clients.set(socket, socket.read(header.readUInt16BE(14)).subarray(0, 4).join('.'));
    server.emit('connection', socket);
  });
});
(PROXIED ? proxied : server).listen(Number(PORT), HOST);
