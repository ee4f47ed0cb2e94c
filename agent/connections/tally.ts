export { tally } from './counter.ts';
