import assert from 'node:assert/strict';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { createServer } from 'node:net';

export async function freePort(port = 0, address = '127.0.0.1') {
  const server = createServer().listen(port, address);
  await once(server, 'listening');
  const bound = server.address().port;
  await once(server.close(), 'close');
  return bound;
}

/** The example is deployed as it is shipped, so its ports cannot be chosen. */
export async function requireExamplePorts() {
  const socket = createSocket('udp4');
  try {
    await once(socket.bind(5300, '127.0.0.1'), 'listening');
    await freePort(5300);
    // Instances have addresses of their own, so only a listener on every address is in their way.
    await freePort(8080, '127.0.0.250');
  } catch (error) {
    assert.fail(`The example needs ports 5300 and 8080 (${error.message}). Stop what uses them, such as a demo.`);
  } finally {
    socket.close();
  }
}
