// The sample service's program. It imports next to nothing, so that it starts quickly.
import { createServer, type RequestListener } from 'node:http';

const { EDGETIDE_ADDRESS, EDGETIDE_PORT, EDGETIDE_BUILD: build = '', EDGETIDE_INSTANCE: instance = '' } = process.env;
const { CONTENT_MB } = process.env;

const greeting = `${build} (instance ${instance})\n`;
const download = Buffer.alloc(256 * 1024, greeting);
const serveContent = CONTENT_MB === undefined ? undefined : await contentServer(Number(CONTENT_MB));

async function contentServer(size: number): Promise<RequestListener> {
  const { CONTENT_SIZES, contentReply, isContentSize, sampleContent } = await import('./samples/content.ts');
  if (!isContentSize(size)) {
    console.error(`CONTENT_MB must be a number from ${CONTENT_SIZES.least} to ${CONTENT_SIZES.most}.`);
    process.exit(1);
  }
  const content = sampleContent(size);
  return (request, response) => {
    const { status, headers, body } = contentReply(content, request.headers.range);
    response.writeHead(status, headers).end(body);
  };
}

createServer((request, response) => {
  if (serveContent && request.url === '/content') return serveContent(request, response);
  const body = request.url === '/download' ? download : greeting;
  const identity = { 'x-build': build, 'x-instance': instance };
  response.writeHead(200, { 'content-type': 'text/plain', 'content-length': body.length, ...identity }).end(body);
}).listen(Number(EDGETIDE_PORT), EDGETIDE_ADDRESS, () => {
  console.log(`${build} is listening on ${EDGETIDE_ADDRESS}:${EDGETIDE_PORT}`);
});
