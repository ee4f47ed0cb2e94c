// Sends clients from inside a lab machine until it is interrupted, and then prints how each fared.
import { once } from 'node:events';
import { steadyLoad } from '../../support/steady-load.ts';

const interrupted = once(process, 'SIGINT');
const stop = steadyLoad(JSON.parse(process.argv[2]));
console.log('{}');
await interrupted;
console.log(JSON.stringify({ visits: await stop() }));
