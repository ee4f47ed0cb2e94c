// The servers that run on Node.js. Its argument is a `Launch`.
import { createSocket } from 'node:dgram';
import { Packet, UDPServer } from 'dns2';
import { NameServer } from '../../dns-lb/name-server.ts';
import { DNS_DEFAULTS } from '../../dns-lb/settings.ts';
import type { Launch } from './dns-servers.ts';

const { program, port, zone } = JSON.parse(process.argv[2] ?? '') as Launch;
const { origin, ttl, services } = zone;

if (program === 'Edgetide') {
  const records = services.flatMap(({ name, addresses }) =>
    addresses.map((address) => ({ name, address, weight: 1, site: 'default' })),
  );
  const table = { serial: 1, names: services.map(({ name }) => name), records };
  const server = await NameServer.listen({ ...DNS_DEFAULTS, zone: origin, port, ttl }, table);
  // As the fleet does, to look for bursts.
  setInterval(() => server.takeRecent(), 100);
} else if (program === 'Node.js echo') {
  // No name server: what it costs Node.js just to receive a datagram and send it back, marked as a response.
  const socket = createSocket({ type: 'udp4', lookup: (address, _family, done) => done(null, address, 4) });
  socket.on('message', (message, client) => {
    message[2] = 0x80;
    socket.send(message, client.port, client.address);
  });
  socket.bind(port, '127.0.0.1');
} else {
  const addressesOf = new Map(services.map(({ name, addresses }) => [`${name}.${origin}`, addresses]));
  const server = new UDPServer();
  server.on('request', (request, send) => {
    const response = Packet.createResponseFromRequest(request);
    const name = request.questions[0]?.name ?? '';
    for (const address of addressesOf.get(name.toLowerCase()) ?? []) {
      response.answers.push(new Packet.Resource({ name, type: Packet.TYPE.A, class: Packet.CLASS.IN, ttl, address }));
    }
    void send(response);
  });
  await server.listen(port, '127.0.0.1');
}
