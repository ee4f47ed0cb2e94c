// The sample service's program. It imports nothing of ours, so that it starts quickly.
import { createServer } from 'node:http';

const { EDGETIDE_ADDRESS, EDGETIDE_PORT, EDGETIDE_BUILD: build = '', EDGETIDE_INSTANCE: instance = '' } = process.env;

const greeting = `${build} (instance ${instance})\n`;
const download = Buffer.alloc(256 * 1024, greeting);

createServer((request, response) => {
  const body = request.url === '/download' ? download : greeting;
  const headers = {
    'content-type': 'text/plain',
    'content-length': body.length,
    'x-build': build,
    'x-instance': instance,
  };
  response.writeHead(200, headers).end(body);
}).listen(Number(EDGETIDE_PORT), EDGETIDE_ADDRESS, () => {
  console.log(`${build} is listening on ${EDGETIDE_ADDRESS}:${EDGETIDE_PORT}`);
});
