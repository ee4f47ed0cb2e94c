export { RunningTotals } from './haproxy/servers.ts';
